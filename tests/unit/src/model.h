/*
 * A simple scheduler that makes random legal moves, one each millisecond, feeds their events to a
 * host, and keeps a full copy of the truth after every one.
 */
#ifndef TESTS_UNIT_SRC_MODEL_H
#define TESTS_UNIT_SRC_MODEL_H

#include "tests/unit/providers/script.h"

#define MODEL_CPUS 3
#define MODEL_TIDS 9  /* 0 is the idle task */
#define MODEL_VCPUS 2 /* threads 1 and 2, which never exit */
#define MODEL_DEPTH 4

struct model_thread {
	enum thread_state state; /* as far as a trace can know it */
	int32_t cpu;
	struct comm comm;
	int64_t born; /* the ms of its fork, or 0 */
	bool in_guest, halted;
	size_t depth;
	uint64_t frames[MODEL_DEPTH];
};

/* The truth from one move until the next. */
struct moment {
	struct model_thread threads[MODEL_TIDS];
	int32_t running[MODEL_CPUS];
	int32_t switched_cpu, exited_vcpu; /* what this move did, or ID_UNKNOWN */
};

struct model {
	struct host *host;
	GRand *random;
	GArray *moments; /* one for each ms */
};

void model_start(struct model *model, struct host *host, guint32 seed);
void model_move(struct model *model);
void model_release(struct model *model);

static inline const struct moment *model_at(const struct model *model, int64_t ms)
{
	return &g_array_index(model->moments, struct moment, (size_t) ms);
}

#endif
