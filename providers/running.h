/* The thread that runs on each CPU. */
#ifndef PROVIDERS_RUNNING_H
#define PROVIDERS_RUNNING_H

#include "providers/provider.h"

struct cpu_running {
	struct thread *thread; /* NULL for the idle task, and when it is not known */
	bool known;
	int32_t last_tid; /* of the last switch-in, whatever was lost since */
	int64_t since;
	struct series tenures;
};

/* A span of `tenures`, decoded. */
struct tenure {
	int32_t tid;   /* 0 for the idle task */
	bool known;    /* `tid` held the CPU throughout; otherwise it was at most switched in */
	bool switched; /* it began with a context switch */
};

struct tenure tenure_of(const struct span *span);
struct tenure running_at(const struct cpu *cpu, int64_t time);

/* Another thread runs on the CPU with no switch between, as when an exec changes a tid. */
void running_replace(struct host *host, struct cpu *cpu, struct thread *thread);

/* The CPU's thread is not the one it was thought to be, and may not have been for a while. */
void running_disbelieve(struct host *host, struct cpu *cpu);

/* The name of a thread that held that CPU at `time`; empty if it is not known. */
struct comm running_comm(const struct host *host, int32_t cpu, int32_t tid, int64_t time);

#endif
