#include "providers/sched/status.h"

#include "providers/sched/running.h"

/* A thread that changed CPU this recently is taken not to be pinned. */
#define UNPINNED_NS (60 * NS_PER_S)

G_NO_INLINE void status_amend(struct history *history, struct thread *thread, int32_t cpu)
{
	series_amend(history, &thread->states, thread->since,
		     (uint32_t) (cpu + 1) << STATUS_STATE_BITS | thread->state);
}

/* An idle CPU takes a woken thread at once, so that wait proves little until such a switch is seen.
 */
static bool may_switch_unseen(struct cpu *cpu, const struct thread *waiting)
{
	const enum departures departures = *running_departures(cpu);

	return departures == DEPARTURES_MISSING ||
	       (departures == DEPARTURES_UNTRIED && !cpu->running.thread &&
		waiting->state == THREAD_WOKEN);
}

/*
 * What leaves room for doubt: on a CPU whose running thread is unknown, the wake-up may have been a
 * spurious one of that very thread. A waking in its last run may have been for an earlier sleep.
 * The switch that ends the wait may be one that the trace lacks. And a CPU that loses events may
 * pull an unpinned thread off any other unseen.
 */
static bool is_in_doubt(const struct sched *sched, const struct thread *thread)
{
	if (!state_is_waiting(thread->state))
		return false;

	struct cpu *cpu = model_cpu(sched->model, thread->cpu);
	const bool unpinned = thread->moved_at && thread->since - thread->moved_at < UNPINNED_NS;

	return !cpu || !cpu->running.known || sched->model->now > cpu->ends_at ||
	       (thread->state == THREAD_WOKEN && thread->waking_at) ||
	       may_switch_unseen(cpu, thread) ||
	       (unpinned && sched->losses.kernel.until > thread->since);
}

/* When a wait began that may have moved to another CPU unseen; INT64_MAX if it is in none. */
static int64_t placed_until(const struct sched *sched, const struct thread *thread)
{
	return state_is_waiting(thread->state) && sched->model->cpu_count > 1 &&
			       model_lacks(sched->model, EVENT_BIT(EVENT_MIGRATE))
		       ? thread->since
		       : INT64_MAX;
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

static struct status decode(const struct span *span, int64_t known, int64_t placed)
{
	const enum thread_state state = span->value & ((1U << STATUS_STATE_BITS) - 1);
	const int32_t cpu = (int32_t) (span->value >> STATUS_STATE_BITS) - 1;

	return (struct status){ span->from < known ? state : THREAD_UNKNOWN,
				span->from < placed ? cpu : ID_UNKNOWN, span->from, span->to };
}

struct status_cursor status_seek(const struct sched *sched, const struct thread *thread,
				 int64_t from, int64_t to)
{
	return (struct status_cursor){ series_seek(&thread->states, from, to),
				       status_known_until(sched, thread),
				       placed_until(sched, thread) };
}

struct status_cursor status_seek_uncut(const struct sched *sched, const struct thread *thread,
				       int64_t time)
{
	return (struct status_cursor){ series_seek_uncut(&thread->states, time),
				       status_known_until(sched, thread),
				       placed_until(sched, thread) };
}

bool status_next(struct status_cursor *cursor, struct status *status)
{
	struct span span;

	if (!series_next(&cursor->series, &span))
		return false;
	*status = decode(&span, cursor->known_until, cursor->placed_until);
	return true;
}

struct status status_of(const struct sched *sched, const struct thread *thread,
			const struct span *span)
{
	return decode(span, status_known_until(sched, thread), placed_until(sched, thread));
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
