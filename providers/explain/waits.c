#include "providers/explain/waits.h"

#include "providers/sched/status.h"

bool waits_next(const struct sched *sched, size_t *cursor, struct wait *wait)
{
	const struct waits *waits = &sched->waits;

	while (*cursor < waits->ended->len) {
		const struct ended_wait *ended =
			&g_array_index(waits->ended, struct ended_wait, (*cursor)++);

		*wait = (struct wait){ threads_deref(&sched->model->threads, ended->thread,
						     ended->from),
				       ended->from, ended->to, false };
		if (wait->thread)
			return true;
	}
	while (*cursor - waits->ended->len < waits->listed->len) {
		const struct thread *thread = waits->listed->pdata[(*cursor)++ - waits->ended->len];
		const struct status status = status_now(sched, thread);

		*wait = (struct wait){ thread, status.from, status.to, true };
		if (state_is_waiting(status.state))
			return true;
	}
	return false;
}

int64_t waits_unconfirmed_since(const struct sched *sched)
{
	const struct model *model = sched->model;
	int64_t since = INT64_MAX;

	for (guint i = 0; i < sched->waits.listed->len; i++) {
		const struct thread *thread = sched->waits.listed->pdata[i];

		if ((thread_is_vcpu(thread) || model->interest.long_wait != INT64_MAX) &&
		    model->now - thread->since <= UNCONFIRMED_WAIT_LIMIT_NS)
			since = MIN(since, status_known_until(sched, thread));
	}
	return since;
}

int32_t waits_silent_cpu(const struct sched *sched, int64_t length)
{
	for (guint i = 0; i < sched->waits.listed->len; i++) {
		const struct thread *thread = sched->waits.listed->pdata[i];
		const struct cpu *cpu = model_cpu(sched->model, thread->cpu);

		if (state_is_waiting(thread->state) && thread->cpu != ID_UNKNOWN &&
		    (!cpu || !cpu->events) && sched->model->now - thread->since >= length)
			return thread->cpu;
	}
	return ID_UNKNOWN;
}
