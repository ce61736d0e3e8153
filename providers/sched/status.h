/*
 * What a thread is doing, and was. An open wait may be in doubt, and then counts only once its end
 * has confirmed it. Until then, everything here gives it as THREAD_UNKNOWN. Likewise, in a trace
 * with no migrations, history has a wait's CPU only if the wait has ended there.
 */
#pragma once

#include "providers/sched/sched.h"

#define STATUS_STATE_BITS 4

struct status {
	enum thread_state state;
	int32_t cpu;
	int64_t from, to;
};

struct status_cursor {
	struct series_cursor series;
	int64_t known_until, placed_until;
};

/* For the machine: adds the thread's present state and CPU to its history. */
static inline void status_record(struct history *history, struct thread *thread, int64_t now)
{
	series_append(history, &thread->states, now,
		      ((uint32_t) (thread->cpu + 1) << STATUS_STATE_BITS) + thread->state);
}

/* For the machine: it has been in its present state, on that CPU, ever since it entered one. */
void status_amend(struct history *history, struct thread *thread, int32_t cpu);

/* Its present state, from when it entered that until now. */
struct status status_now(const struct sched *sched, const struct thread *thread);
/* When a wait that is in doubt began; INT64_MAX if it is in none. */
int64_t status_known_until(const struct sched *sched, const struct thread *thread);
/* ns that it has spent in `state` up to now. */
int64_t status_total(const struct sched *sched, const struct thread *thread,
		     enum thread_state state);

/* Walks its states over (from, to]. Time before its first event has none. */
struct status_cursor status_seek(const struct sched *sched, const struct thread *thread,
				 int64_t from, int64_t to);
/* Walks them from the one at `time` on, each with its own ends. The last ends at INT64_MAX. */
struct status_cursor status_seek_uncut(const struct sched *sched, const struct thread *thread,
				       int64_t time);
bool status_next(struct status_cursor *cursor, struct status *status);
/* Decodes a span of its `states`. */
struct status status_of(const struct sched *sched, const struct thread *thread,
			const struct span *span);
struct status status_at(const struct sched *sched, const struct thread *thread, int64_t time);

/* The ns of a range, by what a thread was doing. A forked or an exited one's are in none. */
struct time_split {
	int64_t run, wait, blocked, unknown;
};

/* Adds (from, to] to the split. */
void status_split(const struct sched *sched, const struct thread *thread, int64_t from, int64_t to,
		  struct time_split *split);
