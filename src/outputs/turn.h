/* What one kind of work may take of each turn of the loop, so that the rest are not kept waiting.
 */
#pragma once

#include "live/system/clock.h"
#include "providers/event.h"

#include <ev.h>
#include <stdbool.h>

#define TURN_BUDGET_NS (3 * NS_PER_MS)

/* Valid when zeroed. */
struct turn_budget {
	unsigned turn; /* the loop's iteration in which `spent` was */
	int64_t spent; /* ns */
};

/* Each turn begins with some, however long other work has taken. */
static inline bool turn_has_time(struct turn_budget *budget, struct ev_loop *loop)
{
	if (budget->turn != ev_iteration(loop))
		*budget = (struct turn_budget){ ev_iteration(loop), 0 };
	return budget->spent < TURN_BUDGET_NS;
}

/* Counts the time since `start`, which is on the monotonic clock. */
static inline void turn_spend(struct turn_budget *budget, int64_t start)
{
	budget->spent += clock_monotonic_ns() - start;
}
