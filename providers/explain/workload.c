#include "providers/explain/workload.h"

#include "providers/explain/crew.h"
#include "providers/explain/indexing.h"
#include "providers/explain/quota.h"

_Static_assert(WORKLOAD_WAIT_COUNT == CROWD_CLASS_COUNT, "each cause is a class of a crowd");

static enum workload_wait cause_of(const struct cgroup *workload, struct tenure tenure)
{
	if (!tenure.known)
		return WAIT_FOR_UNKNOWN;
	if (!tenure.thread)
		return WAIT_FOR_IDLE_CPU;

	const struct cgroup *holders = cgroup_workload(thread_cgroup(tenure.thread));

	return !holders ? WAIT_FOR_UNKNOWN : holders == workload ? WAIT_FOR_OWN : WAIT_FOR_OTHER;
}

static struct crowd_role role_of(const struct crowd_lens *lens, struct tenure tenure, int64_t time)
{
	(void) lens, (void) time;
	return (struct crowd_role){ tenure.thread ? cgroup_workload(thread_cgroup(tenure.thread))
						  : NULL,
				    WAIT_FOR_OWN, (int) cause_of(NULL, tenure) };
}

static void add_holders(struct model *model, const struct thread *thread, struct cgroup *workload,
			int32_t id, int64_t from, int64_t to)
{
	static const struct crowd_lens lens = { .role_of = role_of };
	struct cpu *cpu = model_cpu(model, id);
	const struct crowd *crowd = indexing_find(cpu, &lens, from);
	int64_t *waits = workload->spent.waits;
	size_t walked = 0;

	if (crowd) {
		crowd_split(crowd, &(struct stay){ thread, workload, from, to }, waits);
		return;
	}
	waits[WAIT_FOR_UNKNOWN] += to - from;
	if (!cpu)
		return;

	struct series_cursor cursor = series_seek(&cpu->running.tenures, from, to);

	for (struct span span; series_next(&cursor, &span); walked++) {
		waits[cause_of(workload, tenure_of(model, &span))] += span.to - span.from;
		waits[WAIT_FOR_UNKNOWN] -= span.to - span.from;
	}
	indexing_note_walk(model, cpu, &lens, from, walked);
}

static void add_thread(const struct sched *sched, struct thread *thread,
		       const struct cgroup *cgroup)
{
	struct model *model = sched->model;
	const struct cgroup *limited = quota_nearest(cgroup);
	struct cgroup *workload = (struct cgroup *) cgroup_workload(cgroup);
	const int64_t from = MAX(thread->tallied_until, model->history.start);
	const int64_t to = MIN(MIN(model->now, status_known_until(sched, thread)),
			       quota_settled_until(limited, model->now));

	if (from >= to)
		return;

	struct status_cursor cursor = status_seek(sched, thread, from, to);

	thread->tallied_until = to;
	for (struct status status; status_next(&cursor, &status);) {
		if (status.state == THREAD_RUNNING)
			workload->spent.run += status.to - status.from;
		if (!state_is_waiting(status.state))
			continue;
		for (struct throttle throttle;
		     quota_next_throttle(limited, status.cpu, status.from, status.to, &throttle);
		     status.from = throttle.to) {
			add_holders(model, thread, workload, status.cpu, status.from,
				    throttle.from);
			workload->spent.waits[WAIT_FOR_QUOTA] += throttle.to - throttle.from;
		}
		add_holders(model, thread, workload, status.cpu, status.from, status.to);
	}
}

static void tick(void *self)
{
	const struct sched *sched = self;
	const struct model *model = sched->model;

	if (!model->interest.totals || !model->cgroups.listed.length || model->now % NS_PER_S)
		return;
	for (struct thread *thread = NULL; (thread = threads_next(&model->threads, thread));)
		if (thread_stirred_since(thread, thread->tallied_until) && thread_cgroup(thread))
			add_thread(sched, thread, thread_cgroup(thread));
}

const struct provider workload_provider = { .tick = tick };

const char *workload_wait_name(enum workload_wait cause)
{
	static const char *const names[WORKLOAD_WAIT_COUNT] = {
		[WAIT_FOR_UNKNOWN] = "unknown",	  [WAIT_FOR_OTHER] = "other_cgroup",
		[WAIT_FOR_OWN] = "same_cgroup",	  [WAIT_FOR_QUOTA] = "throttled",
		[WAIT_FOR_IDLE_CPU] = "idle_cpu",
	};

	return names[cause];
}
