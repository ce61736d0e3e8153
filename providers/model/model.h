/* What there is on one traced host, for every provider to build on. */
#pragma once

#include "providers/model/guest.h"

#define CPU_LIMIT 4096
#define TICK_NS (100 * NS_PER_MS)
#define TICKS_PER_S 10

/* When events may be missing. See sched/loss.h. */
struct loss_log {
	int64_t until; /* the latest end of any loss; 0 if there has been none */
	int64_t last_begin;
	struct series ends; /* `until` as it stood at each loss's beginning */
};

/* In ns, as of the last tick, and only while there is an interest in totals. */
struct cpu_time {
	int64_t seen;	/* it was known who had it */
	int64_t busy;	/* that was not the idle task */
	int64_t stolen; /* the steal of the vCPUs that waited for it */
};

/* The scheduler's machine writes all but `id`, `spent` and `indexing`. */
struct cpu {
	int32_t id;
	int64_t joined_at; /* when its stream began, if that was after the others; or 0 */
	int64_t ends_at;   /* when its stream ends; INT64_MAX until that is known */
	uint64_t events;   /* of the kinds that are used */
	uint64_t switches;
	struct {
		struct thread *thread; /* NULL for the idle task, and when it is not known */
		bool known;
		int32_t last_tid; /* of the last switch-in, whatever was lost since */
		int64_t since;
		struct series tenures;
		enum departures idle_departures;
	} running;
	struct loss_log losses;
	struct cpu_time spent;
	struct indexing *indexing; /* explain/indexing.c's, or NULL */
};

/* What those who read the host will ask for, and so is worth keeping. Durations are in ns. */
struct interest {
	/* Waits, calls and blocks that end after longer than this are listed for one tick. */
	int64_t long_wait, long_vcpu_wait, long_call, long_block;
	int64_t look_back; /* history to keep beyond its span, as far as its memory allows */
	bool totals;
};

#define NO_INTEREST ((struct interest){ INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX, 0, false })

struct model {
	int64_t now;
	int64_t began;	     /* the time of the first event that is used, or 0 */
	int64_t opened;	     /* that of the first of any kind, if it came before; or 0 */
	int64_t next_tick;   /* 0 before the first event */
	size_t index_room;   /* the tenures that explain/indexing.c may yet index; mostly 0 */
	int64_t index_until; /* where its indexes end */
	event_set kinds;     /* that the traces declare */
	uint64_t trace_events, used_events;
	uint64_t refused_events; /* their CPU or thread is beyond the limits */
	struct interest interest;

	struct history history;
	int32_t cpu_count; /* one more than the highest id */
	struct threads threads;
	struct guests guests;
	struct programs programs;
	struct cgroups cgroups;
	struct cpu *cpus[CPU_LIMIT]; /* by id; NULL for one that nothing has mentioned */
};

/* One event, with what it refers to looked up once for all who take it. */
struct resolved_event {
	const struct event *event;
	const struct event_batch *batch;
	struct cpu *cpu;       /* NULL only for a loss or a user-space event that names none */
	struct thread *thread; /* its subject, or a switch's `prev`; NULL for the idle task */
	struct thread *next;   /* for a switch alone: its `next`; likewise */
};

/* The model must not move afterwards. */
void model_init(struct model *model, const struct history_limits *limits);
void model_release(struct model *model);

/* NULL if nothing has mentioned that CPU. */
static inline struct cpu *model_cpu(const struct model *model, int32_t id)
{
	return SELDOM((uint32_t) id >= CPU_LIMIT) ? NULL : model->cpus[(uint32_t) id];
}

/* Walks the CPUs by id, from NULL and until NULL. */
static inline struct cpu *model_next_cpu(const struct model *model, const struct cpu *before)
{
	for (int32_t id = before ? before->id + 1 : 0; id < model->cpu_count; id++)
		if (model->cpus[id])
			return model->cpus[id];
	return NULL;
}

/* Whether the scheduler is traced, but with none of these kinds. */
static inline bool model_lacks(const struct model *model, event_set kinds)
{
	return model->kinds & EVENT_BIT(EVENT_SWITCH) && !(model->kinds & kinds);
}

/* Whether the kernel's tracer is the eBPF recorder, which alone tells the threads' true states. */
static inline bool model_is_recorders(const struct model *model)
{
	return model->kinds & EVENT_BIT(EVENT_THREAD_STATE);
}

/* NULL if there can be no such CPU. */
struct cpu *model_add_cpu(struct model *model, int32_t id);
void model_forget_thread(struct model *model, struct thread *thread);
/* The earliest time that can be asked about. */
int64_t model_window_start(const struct model *model);
