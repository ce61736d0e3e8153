/* The waits for a CPU that there is something to say about at this tick. */
#pragma once

#include "providers/sched/sched.h"

/* History is kept for a wait that is in doubt for this long at most. */
#define UNCONFIRMED_WAIT_LIMIT_NS (60 * NS_PER_S)

struct wait {
	const struct thread *thread;
	int64_t from, to;
	bool open; /* it goes on */
};

/*
 * Walks the waits that are certain: the long ones that ended in this tick, and then the open ones.
 * Start with `*cursor` at 0.
 */
bool waits_next(const struct sched *sched, size_t *cursor, struct wait *wait);

/* From when history is needed to explain a wait that may yet be confirmed; INT64_MAX for none. */
int64_t waits_unconfirmed_since(const struct sched *sched);

/* A CPU that has given no event, though a thread has waited that long for it; or ID_UNKNOWN. */
int32_t waits_silent_cpu(const struct sched *sched, int64_t length);
