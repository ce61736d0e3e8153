/* Context switches per CPU. */
#ifndef PROVIDERS_SWITCHES_H
#define PROVIDERS_SWITCHES_H

#include "providers/provider.h"

struct cpu_switches {
	uint64_t total;	 /* seen in the trace */
	uint64_t events; /* of every kind that is used */
	uint64_t total_at_tick;
	/* Per tick: the switches seen, and those reckoned to be among the lost events. */
	uint32_t recent[TICKS_PER_S];
	uint32_t last_tick;
	uint64_t last_second;
	int64_t blind_at;     /* the last tick with a loss that could not be reckoned */
	int64_t estimated_at; /* the last tick with one that could */
	/* The counted loss that is under way. */
	struct {
		int64_t from, until;
		double events_per_ns;
		uint64_t total_before, events_before;
	} lost;
};

/*
 * A storm that overflows the buffers hides its own switches. The tracer does count what it drops,
 * so spread that count over the loss, at the share of switches among the events that got through.
 */
void switches_expect_lost(const struct host *host, struct cpu *cpu, const struct event *loss);

/* The switches seen in (from, to]. */
uint64_t switches_between(const struct cpu *cpu, int64_t from, int64_t to);

#endif
