/* Context switches per CPU and tick, with those that the tracer dropped. */
#pragma once

#include "providers/provider.h"

struct cpu_switches {
	/* The switches seen, and those reckoned to be among the lost events. */
	uint32_t last_tick;
	uint64_t last_second;
	int64_t blind_at;     /* the last tick with a loss that could not be reckoned */
	int64_t estimated_at; /* the last tick with one that could */

	uint64_t seen_at_tick;
	uint32_t recent[TICKS_PER_S];
	struct series ticks; /* `last_tick`, where it changes */
	uint32_t recorded;
	/* The counted loss that is under way. */
	struct {
		int64_t from, until;
		double events_per_ns;
		uint64_t switches_before, events_before;
	} lost;
};

struct switches {
	struct model *model;
	GPtrArray *cpus;   /* struct cpu_switches, by id */
	int64_t ticked_at; /* 0 before the first tick */
};

extern const struct provider switches_provider;

void switches_init(struct switches *switches, struct model *model);

/* All zero for a CPU that no tick has seen. */
const struct cpu_switches *switches_of(const struct switches *switches, int32_t cpu);
/* Whether the CPU's `last_second` is only a lower bound. */
bool switches_are_blind(const struct switches *switches, int32_t cpu);
/* Switches a second in the tick that ends at `tick`, on all CPUs for ID_UNKNOWN; -1 if unknown. */
int64_t switches_rate_at(const struct switches *switches, int32_t cpu, int64_t tick);
