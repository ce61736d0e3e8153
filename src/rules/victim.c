#include "src/rules/victim.h"

const struct thread *victim_of(const struct alert_set *set, const struct alert *alert)
{
	const struct thread *thread =
		threads_find(&set->alerts->session->host->model.threads, alert->subject.tid);

	if (!thread || thread->state == THREAD_EXITED ||
	    (int64_t) thread->serial != alert->subject.instance)
		return NULL;
	return thread;
}

bool victim_matches(const struct alert_set *set, const struct thread *thread)
{
	if (!rule_glob_matches(set->rule->comm, comm_string(&thread->comm).text))
		return false;
	if (!set->rule->vm)
		return true;

	g_autofree char *guest = session_guest_name(set->alerts->session, thread->pid);

	return rule_glob_matches(set->rule->vm, guest);
}

void victim_blame(const struct alert_set *set, struct alert *alert, const struct thread *thread,
		  int64_t from, int64_t to)
{
	from = MAX(from, alert->blamed_until);
	if (from >= to)
		return;
	blame_waits(&set->alerts->session->host->sched, thread, from, to, &alert->blame);
	alert->blamed_until = to;
}
