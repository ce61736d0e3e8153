/* The machine that moves the scheduler's state on. It knows its subscriber only as a callback. */
#pragma once

#include "providers/sched/sched.h"

/* Fill in `model`, `subscriber` and `context` first. */
void sched_init(struct sched *sched);
void sched_release(struct sched *sched);

/* By kind of event; NULL for one that it has no use for. A handler may replace the threads. */
extern void (*const sched_handlers[EVENT_KIND_COUNT])(struct sched *sched,
						      struct resolved_event *in);

/* From now until then, that domain's events may be missing on `cpu`, or on every CPU if NULL. */
void sched_lose(struct sched *sched, struct cpu *cpu, bool user_space, int64_t until);
/* Makes room in a table of threads that is over its limit. Call it between events. */
void sched_evict_threads(struct sched *sched);
/* Leaves only the threads that are waiting in the list of waits. */
void sched_drop_past_waiters(struct sched *sched);
/* Forgets this tick's ended waits, and the threads whose exit has left the window. */
void sched_end_tick(struct sched *sched);
