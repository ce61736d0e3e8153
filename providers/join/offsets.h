/*
 * What one mark says about the offset from a guest's clock to its host's: it has to put the mark
 * within a run of the vCPU.
 */
#pragma once

#include "providers/join/marks.h"
#include "providers/join/vm.h"

/* The two clocks may part by one part in this, 500 ppm, which is as fast as NTP slews a clock. */
#define DRIFT_DIVISOR 2000
/* The evidence that it takes to rely on a fit. By chance, one in a million has as much. */
#define SURE_BITS 20.0

/* The offsets from `low` to `high`, in ns to add to the guest's times. */
struct offsets {
	int64_t low, high;
};

/* What they may have become in that time, forwards or backwards. */
static inline struct offsets offsets_after(struct offsets offsets, int64_t ns)
{
	const int64_t drift = (ABS(ns) + DRIFT_DIVISOR - 1) / DRIFT_DIVISOR;

	return (struct offsets){ offsets.low - drift, offsets.high + drift };
}

static inline struct offsets offsets_within(struct offsets a, struct offsets b)
{
	return (struct offsets){ MAX(a.low, b.low), MIN(a.high, b.high) };
}

static inline int64_t offsets_middle(struct offsets offsets)
{
	return offsets.low + (offsets.high - offsets.low) / 2;
}

/* The offsets that put a mark in one run, or in a few that are taken as one. */
struct fit {
	struct offsets offsets; /* all of them, whichever were asked about */
	double bits;		/* how unlikely it is that one of those does so by chance */
	double promise;		/* the same for the first run, had the offsets been sharp */
	int lookups;		/* in history */
};

/*
 * Finds the first run that one of `offsets` puts the mark in, with those that follow within `reach`
 * ns. False if there is none; `lookups` is set either way.
 */
bool offsets_fit(struct offsets offsets, const struct guest_mark *mark, const struct vm *vm,
		 int64_t reach, struct fit *fit);
