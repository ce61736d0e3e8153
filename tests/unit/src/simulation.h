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

struct simulation_thread {
	enum thread_state state; /* as far as a trace can know it */
	int32_t cpu;
	struct comm comm;
	int64_t born;  /* the ms of its fork, or 0 */
	unsigned life; /* how many its tid had before it */
	bool in_guest, halted;
	size_t depth;
	uint64_t frames[SIMULATION_DEPTH];
};

/* The truth from one move until the next. */
struct moment {
	struct simulation_thread threads[SIMULATION_TIDS];
	int32_t running[SIMULATION_CPUS];
	int32_t switched_cpu, exited_vcpu; /* what this move did, or ID_UNKNOWN */
};

struct simulation {
	struct host *host;
	GRand *random;
	GArray *moments; /* one for each ms */
};

void simulation_start(struct simulation *simulation, struct host *host, guint32 seed);
void simulation_move(struct simulation *simulation);
void simulation_release(struct simulation *simulation);

static inline const struct moment *simulation_at(const struct simulation *simulation, int64_t ms)
{
	return &g_array_index(simulation->moments, struct moment, (size_t) ms);
}
