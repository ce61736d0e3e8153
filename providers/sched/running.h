/* The thread that runs on each CPU. */
#pragma once

#include "providers/model/model.h"

#define TENURE_KNOWN 1U
#define TENURE_SWITCHED 2U
#define TENURE_FLAG_BITS 2

/* A span of a CPU's `tenures`, decoded. */
struct tenure {
	const struct thread *thread; /* NULL for the idle task, or if it has been forgotten */
	bool known;    /* it held the CPU throughout; otherwise it was at most switched in */
	bool switched; /* it began with a context switch */
};

/* For the machine: the CPU has gone to `thread`, or to its idle task. */
static inline void running_set(struct model *model, struct cpu *cpu, struct thread *thread,
			       uint32_t flags)
{
	cpu->running.known = flags & TENURE_KNOWN;
	cpu->running.thread = cpu->running.known ? thread : NULL;
	cpu->running.since = model->now;
	series_append(&model->history, &cpu->running.tenures, model->now,
		      (thread ? thread->ref : 0) << TENURE_FLAG_BITS | flags);
}

/* Those of the thread that is thought to have the CPU, or of its idle task. */
static inline enum departures *running_departures(struct cpu *cpu)
{
	return cpu->running.thread ? &cpu->running.thread->departures
				   : &cpu->running.idle_departures;
}

/* For the machine: its thread is not the one it was thought to be, and may never have been. */
void running_disbelieve(struct model *model, struct cpu *cpu);

struct tenure tenure_of(const struct model *model, const struct span *span);
struct tenure running_at(const struct model *model, const struct cpu *cpu, int64_t time);
/* The switches seen in (from, to]. */
uint64_t running_switches(const struct cpu *cpu, int64_t from, int64_t to);
/* The name at `time` of a thread, or with NULL of that CPU's idle task. */
struct comm running_comm(const struct thread *thread, int32_t cpu, int64_t time);
