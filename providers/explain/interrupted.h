/* Which interrupts took a thread's time while it was on a CPU. */
#pragma once

#include "providers/explain/blame.h"
#include "providers/interrupts.h"

#define TALLY_SOURCE_LIMIT 32

struct source_share {
	source_id source;
	int64_t ns;
	int64_t weight; /* as in struct culprit */
};

/* Valid when zeroed. */
struct interrupt_tally {
	int64_t total;
	struct source_share shares[TALLY_SOURCE_LIMIT];
	size_t count;
	struct cpu_set cpus; /* where it was interrupted */
};

/* Adds the interrupts over the thread in (from, to]. */
void interrupted_add(const struct interrupts *interrupts, const struct thread *thread, int64_t from,
		     int64_t to, struct interrupt_tally *tally);
/* Sorts the shares, largest first. */
void interrupted_rank(struct interrupt_tally *tally);

/* If the thread is a ksoftirqd, the softirq that it ran most in (from, to]; otherwise zeroes. */
struct source_share interrupted_daemons_work(const struct interrupts *interrupts,
					     const struct thread *thread, int64_t from, int64_t to);
/* blame_waits(), which also gives each ksoftirqd among the culprits its `softirq`. */
void interrupted_blame_waits(const struct interrupts *interrupts, const struct thread *victim,
			     int64_t from, int64_t to, struct holder_filter *filter,
			     struct blame *blame);
