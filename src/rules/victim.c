#include "src/rules/victim.h"

bool victim_rule_is_general(const struct rule *rule)
{
	const struct victim_rule *own = (const struct victim_rule *) rule;

	return !own->vm && !own->comm;
}

const struct thread *victim_of(const struct rule_run *run, const struct finding *finding)
{
	return threads_find_life(&run->view->host->model.threads, finding->subject.tid,
				 (uint64_t) finding->subject.instance);
}

/* `vm` also picks a guest's other threads, and those of any process that the user has named. */
bool victim_is_in_vm(const struct rule_run *run, const struct thread *thread)
{
	const struct victim_rule *rule = (const struct victim_rule *) run->rule;
	const struct guest process = { .pid = thread->pid };

	if (!rule->vm)
		return true;

	const struct guest *guest =
		thread->guest ? thread->guest
			      : guests_find(&run->view->host->model.guests, thread->pid);
	g_autofree char *name =
		view_guest_name(run->view, guest || thread->pid == ID_UNKNOWN ? guest : &process);

	return rule_glob_matches(rule->vm, name) || !g_strcmp0(rule->vm, guest_uuid(guest));
}

bool victim_matches(const struct rule_run *run, const struct thread *thread)
{
	return rule_glob_matches(((const struct victim_rule *) run->rule)->comm,
				 comm_string(&thread->comm).text) &&
	       victim_is_in_vm(run, thread);
}

void victim_blame(const struct rule_run *run, struct finding *finding, const struct thread *thread,
		  int64_t from, int64_t to)
{
	from = MAX(from, finding->blamed_until);
	if (from >= to)
		return;
	interrupted_blame_waits(&run->view->host->interrupts, thread, from, to, &finding->blame);
	finding->blamed_until = to;
}

void victim_describe(const struct rule_run *run, const struct finding *finding,
		     struct evidence *evidence)
{
	const struct thread *thread = victim_of(run, finding);

	evidence->thread = name_thread(evidence->texts, run->view, thread, finding->since);
	if (thread->stack && thread->stack->depth)
		evidence->stack = name_stack(evidence->texts, run->view, thread->stack, run->now);
}
