/*
 * A simple scheduler that makes random legal moves, one each millisecond, feeds their events to a
 * host, and keeps a full copy of the truth after every one.
 */
#pragma once

#include "tests/unit/providers/script.h"

#define SIMULATION_CPUS 3
#define SIMULATION_TIDS 9  /* 0 is the idle task */
#define SIMULATION_VCPUS 2 /* threads 1 and 2, which never exit */
#define SIMULATION_DEPTH 4
#define SIMULATION_SOURCES 4

struct simulation_source {
	const char *name;
	const char *ends; /* the kind of cause of a sleep that it ends */
	enum event_kind entry, exit;
	int32_t number;
};

/* Each can interrupt those before it. */
extern const struct simulation_source simulation_sources[SIMULATION_SOURCES];

struct simulation_thread {
	enum thread_state state; /* as far as a trace can know it */
	int32_t cpu;
	struct comm comm;
	int64_t born;  /* the ms of its fork, or 0 */
	unsigned life; /* how many its tid had before it */
	/* Who ended its last sleep: a thread, a source or, if both are 0, neither. */
	int32_t waker;
	const struct simulation_source *waking_source;
	int32_t parent;
	bool in_guest, halted;
	size_t depth;
	uint64_t frames[SIMULATION_DEPTH];
};

/* The truth from one move until the next. */
struct moment {
	struct simulation_thread threads[SIMULATION_TIDS];
	int32_t running[SIMULATION_CPUS];
	unsigned interrupts[SIMULATION_CPUS]; /* a bit for each source that is open */
	int32_t switched_cpu, exited_vcpu;    /* what this move did, or ID_UNKNOWN */
};

struct simulation {
	struct host *host;
	GRand *random;
	GArray *moments; /* one for each ms */
};

void simulation_start(struct simulation *simulation, struct host *host, guint32 seed);
void simulation_move(struct simulation *simulation);
void simulation_release(struct simulation *simulation);

/* The innermost one, or NULL. */
static inline const struct simulation_source *simulation_source_on(const struct moment *moment,
								   int32_t cpu)
{
	return moment->interrupts[cpu]
		       ? &simulation_sources[g_bit_storage(moment->interrupts[cpu]) - 1]
		       : NULL;
}

static inline const struct moment *simulation_at(const struct simulation *simulation, int64_t ms)
{
	return &g_array_index(simulation->moments, struct moment, (size_t) ms);
}
