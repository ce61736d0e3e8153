/*
 * The scheduler's state: what each thread is doing, who runs on each CPU, and where events are
 * missing. machine.h moves it on, and tells a subscriber of each transition. status.h, running.h
 * and loss.h read it.
 */
#pragma once

#include "providers/model/model.h"

#define LOSS_CAUSE_COUNT (LOSS_STALL + 1)
/* Ended waits kept per tick for threads that are not vCPUs. */
#define ENDED_WAIT_LIMIT 4096
/* A sched_waking may come this long before the switch-out that it wakes a thread from. */
#define EARLY_WAKING_NS (2 * NS_PER_MS)

enum transition_kind {
	/* These two are only for a thread that is `followed`. */
	TRANSITION_STATE,
	TRANSITION_CORRECTED, /* its last state has turned out to have been the present one */

	TRANSITION_RENAMED,	  /* by itself: the name that a fork hands down is none */
	TRANSITION_PROCESS,	  /* its `pid` has become known, or has changed */
	TRANSITION_PROGRAM_ENDED, /* by an exit or an exec */
	TRANSITION_FORGOTTEN,	  /* it is about to be freed */
	TRANSITION_LOSS,	  /* from now on, events may be missing */
	TRANSITION_KIND_COUNT,
};

/* The state has changed already, at the model's `now`. */
struct transition {
	enum transition_kind kind;
	struct thread *thread; /* NULL for a loss */
	const struct cpu *cpu; /* of a loss; NULL if it is on all of them */
	bool user_space;       /* of a loss */
};

/* Totals of what sources reported. Subtract two to get those of a period. */
struct loss_totals {
	uint64_t events, packets;
	uint64_t reports[LOSS_CAUSE_COUNT];
};

struct losses {
	struct loss_log kernel; /* on any CPU */
	struct loss_log user_space;
	struct loss_totals totals;
	int64_t reported_until; /* the end of the last loss that a source reported */
	uint64_t mismatches;	/* losses that only showed as a switch from the wrong thread */
	int64_t stopped_at;	/* when tracing was last seen to stop */
};

struct ended_wait {
	thread_ref thread;
	int64_t from, to;
};

struct waits {
	/* Every thread that is waiting. Most wait again soon, so they stay until the next tick. */
	GPtrArray *listed;
	GArray *ended;	   /* the long ones that ended in this tick */
	uint64_t unjudged; /* those beyond the limit */
};

struct sched {
	struct model *model;
	struct waits waits;
	struct losses losses;
	struct stoppers stoppers;
	int64_t last_event; /* the time of the last one that a tracer emitted */

	void (*subscriber)(void *context, const struct transition *transition);
	void *context;
};

static inline bool state_is_waiting(enum thread_state state)
{
	return state == THREAD_PREEMPTED || state == THREAD_WOKEN;
}
