#include "providers/sched/status.h"

/* A thread that changed CPU this recently is taken not to be pinned. */
#define UNPINNED_NS (60 * NS_PER_S)

/*
 * Two things leave room for doubt. On a CPU whose running thread is unknown, the wake-up may have
 * been a spurious one of that very thread. And a CPU that loses events may pull an unpinned thread
 * off any other unseen.
 */
static bool is_in_doubt(const struct sched *sched, const struct thread *thread)
{
	if (!state_is_waiting(thread->state))
		return false;

	const struct cpu *cpu = model_cpu(sched->model, thread->cpu);
	const bool unpinned = thread->moved_at && thread->since - thread->moved_at < UNPINNED_NS;

	return !cpu || !cpu->running.known || sched->model->now > cpu->ends_at ||
	       (unpinned && sched->losses.kernel.until > thread->since);
}

struct status status_now(const struct sched *sched, const struct thread *thread)
{
	return (struct status){ is_in_doubt(sched, thread) ? THREAD_UNKNOWN : thread->state,
				thread->cpu, thread->since, sched->model->now };
}

int64_t status_known_until(const struct sched *sched, const struct thread *thread)
{
	return is_in_doubt(sched, thread) ? thread->since : INT64_MAX;
}

int64_t status_total(const struct sched *sched, const struct thread *thread,
		     enum thread_state state)
{
	const struct status now = status_now(sched, thread);

	return thread->spent[state] + (now.state == state ? now.to - now.from : 0);
}

static struct status decode(const struct span *span, int64_t known_until)
{
	return (struct status){ span->from < known_until
					? span->value & ((1U << STATUS_STATE_BITS) - 1)
					: THREAD_UNKNOWN,
				(int32_t) (span->value >> STATUS_STATE_BITS) - 1, span->from,
				span->to };
}

struct status_cursor status_seek(const struct sched *sched, const struct thread *thread,
				 int64_t from, int64_t to)
{
	return (struct status_cursor){ series_seek(&thread->states, from, to),
				       status_known_until(sched, thread) };
}

bool status_next(struct status_cursor *cursor, struct status *status)
{
	struct span span;

	if (!series_next(&cursor->series, &span))
		return false;
	*status = decode(&span, cursor->known_until);
	return true;
}

struct status status_of(const struct sched *sched, const struct thread *thread,
			const struct span *span)
{
	return decode(span, status_known_until(sched, thread));
}

struct status status_at(const struct sched *sched, const struct thread *thread, int64_t time)
{
	struct span span = { 0 };

	series_at(&thread->states, time, &span);
	return status_of(sched, thread, &span);
}

void status_split(const struct sched *sched, const struct thread *thread, int64_t from, int64_t to,
		  struct time_split *split)
{
	struct status_cursor cursor = status_seek(sched, thread, from, to);
	int64_t ns[THREAD_STATE_COUNT] = { [THREAD_UNKNOWN] = to - from };

	for (struct status status; status_next(&cursor, &status);) {
		ns[status.state] += status.to - status.from;
		ns[THREAD_UNKNOWN] -= status.to - status.from;
	}
	split->run += ns[THREAD_RUNNING];
	split->wait += ns[THREAD_PREEMPTED] + ns[THREAD_WOKEN];
	split->blocked += ns[THREAD_BLOCKED];
	split->unknown += ns[THREAD_UNKNOWN];
}
