#include "src/rules/victim.h"

#include "src/rules/cgroup_choice.h"

struct range {
	int64_t from, to;
};

bool victim_rule_is_general(const struct rule *rule)
{
	return !rule->vm && !rule->comm && !rule->cgroup;
}

const struct thread *victim_of(const struct rule_run *run, const struct finding *finding)
{
	return threads_find_life(&run->view->host->model.threads, finding->subject.tid,
				 (uint64_t) finding->subject.instance);
}

/* `vm` also picks a guest's other threads, and those of any process that the user has named. */
static bool is_in_vm(const struct rule *rule, const struct view *view, const struct thread *thread)
{
	const struct guest *guest = view_guest_of(view, thread);

	if (guest || thread->pid == ID_UNKNOWN)
		return selector_takes(rule->vm, view_guest_name(view, guest), guest_uuid(guest));

	const struct guest process = guest_of_pid(thread->pid);

	return selector_takes(rule->vm, view_guest_name(view, &process), NULL);
}

bool victim_is_placed(const struct rule *rule, const struct view *view, const struct thread *thread)
{
	return (!rule->vm || is_in_vm(rule, view, thread)) &&
	       cgroup_passes(rule->cgroup, thread_cgroup(thread));
}

bool victim_is_named(const struct rule *rule, const struct thread *thread)
{
	return selector_takes(rule->comm, comm_string(&thread->comm).text, NULL);
}

static bool is_subject(const struct rule *rule, const struct view *view, const void *thread)
{
	return victim_is_named(rule, thread) && victim_is_placed(rule, view, thread);
}

bool victim_matches(const struct rule_run *run, const struct thread *thread)
{
	return rule_takes(run, is_subject, thread);
}

int64_t victim_counted_wait(const struct rule_run *run, const struct thread *thread, int64_t from,
			    int64_t to, struct holder_filter *filter)
{
	return blame_waits_by_kind(&run->view->host->sched, thread, from, to, filter,
				   (int64_t[CULPRIT_KIND_COUNT]){ 0 });
}

static void add_blame(const struct rule_run *run, const struct thread *thread, struct range range,
		      struct blame *blame)
{
	struct suspects suspects;

	interrupted_blame_waits(&run->view->host->interrupts, thread, range.from, range.to,
				suspects_filter(&suspects, run), blame);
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
			add_blame(run, thread,
				  (struct range){ range->from, MIN(range->to, settled) },
				  &finding->blame);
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

	for (guint i = 0; thread && finding->unblamed && i < finding->unblamed->len; i++)
		add_blame(run, thread, g_array_index(finding->unblamed, struct range, i), blame);
}

void victim_describe(const struct rule_run *run, const struct finding *finding,
		     struct evidence *evidence)
{
	const struct thread *thread = victim_of(run, finding);

	evidence->thread = name_thread(evidence->texts, run->view, thread, finding->since);
	if (thread->stack && thread->stack->depth)
		evidence->stack = name_stack(evidence->texts, run->view, thread->stack, run->now);
}
