/* What a CPU's latest switches were: given up or forced, and on whose wake-ups. */
#pragma once

#include "providers/sleeps.h"

/* The latest switches that are looked at, and the distinct wake-ups that are told apart. */
#define CHURN_SWITCH_LIMIT 2048
#define CHURN_PAIR_LIMIT 64

struct wake_pair {
	const struct thread *waker; /* NULL if `source` is set */
	source_id source;
	const struct thread *woken;
	uint32_t count;
};

/* It points into the host, and so lasts until the next event. */
struct churn {
	uint32_t voluntary, forced; /* switches from a thread that slept, or was still runnable */
	uint32_t wakeups;	    /* switches to a thread that had been woken, by whomever */
	struct wake_pair pairs[CHURN_PAIR_LIMIT]; /* the commonest first */
	size_t count;
};

/* Over the last second, or as much of it as holds about the limit. */
void churn_of(const struct sleeps *sleeps, const struct cpu *cpu, struct churn *churn);
