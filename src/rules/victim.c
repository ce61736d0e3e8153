#include "src/rules/victim.h"

struct range {
	int64_t from, to;
};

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
	const struct range range = { MAX(from, finding->blamed_until), to };

	if (!finding->unblamed)
		finding->unblamed = g_array_new(FALSE, FALSE, sizeof(struct range));

	GArray *ranges = finding->unblamed;

	if (range.from < to && ranges->len && range.from == finding->blamed_until)
		g_array_index(ranges, struct range, ranges->len - 1).to = to;
	else if (range.from < to)
		g_array_append_val(ranges, range);
	finding->blamed_until = MAX(finding->blamed_until, to);
	victim_settle_blame(run, finding, thread);
}

void victim_settle_blame(const struct rule_run *run, struct finding *finding,
			 const struct thread *thread)
{
	const int64_t settled = quota_settled_until(thread_cgroup(thread), run->now);
	guint done = 0;

	for (; finding->unblamed && done < finding->unblamed->len; done++) {
		struct range *range = &g_array_index(finding->unblamed, struct range, done);

		if (range->from < settled)
			interrupted_blame_waits(&run->view->host->interrupts, thread, range->from,
						MIN(range->to, settled), &finding->blame);
		range->from = MAX(range->from, settled);
		if (range->from < range->to)
			break;
	}
	if (done)
		g_array_remove_range(finding->unblamed, 0, done);
}

void victim_blame_rest(const struct rule_run *run, const struct finding *finding,
		       struct blame *blame)
{
	const struct thread *thread = victim_of(run, finding);

	for (guint i = 0; thread && finding->unblamed && i < finding->unblamed->len; i++) {
		const struct range *range = &g_array_index(finding->unblamed, struct range, i);

		interrupted_blame_waits(&run->view->host->interrupts, thread, range->from,
					range->to, blame);
	}
}

void victim_describe(const struct rule_run *run, const struct finding *finding,
		     struct evidence *evidence)
{
	const struct thread *thread = victim_of(run, finding);

	evidence->thread = name_thread(evidence->texts, run->view, thread, finding->since);
	if (thread->stack && thread->stack->depth)
		evidence->stack = name_stack(evidence->texts, run->view, thread->stack, run->now);
}
