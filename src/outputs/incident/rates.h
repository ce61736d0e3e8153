/*
 * Each CPU's switches in each recent tick. Counting them from the history would take longest in a
 * storm, and would miss those that the tracer dropped.
 */
#ifndef SRC_OUTPUTS_INCIDENT_RATES_H
#define SRC_OUTPUTS_INCIDENT_RATES_H

#include "providers/host.h"

#define RATE_TICKS 128

/* Valid when zeroed. */
struct rates {
	int64_t ticks[RATE_TICKS];	  /* when each slot's tick ended */
	uint32_t (*switches)[RATE_TICKS]; /* by CPU */
	int32_t cpu_count;
};

/* Call it at least once at each tick. Between ticks it does nothing. */
void rates_note(struct rates *rates, const struct host *host);
void rates_release(struct rates *rates);

/* Switches a second in the tick that ends at `tick`, on all CPUs for ID_UNKNOWN; -1 if unknown. */
int64_t rates_at(const struct rates *rates, int32_t cpu, int64_t tick);

#endif
