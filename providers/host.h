/* All that is known about one traced host: the providers' state, over one history ring. */
#ifndef PROVIDERS_HOST_H
#define PROVIDERS_HOST_H

#include "providers/callstack.h"
#include "providers/loss.h"
#include "providers/objects.h"
#include "providers/running.h"
#include "providers/status.h"
#include "providers/switches.h"
#include "providers/thread.h"
#include "providers/vcpu.h"

#define CPU_LIMIT 4096

struct cpu {
	int32_t id;
	int64_t joined_at; /* when its stream began, if that was after the others; or 0 */
	int64_t ends_at;   /* when its stream ends; INT64_MAX until that is known */
	struct cpu_running running;
	struct cpu_switches switches;
	struct loss_log losses;
};

struct host {
	int64_t began; /* the time of the first event, or 0 */
	int64_t now;
	int64_t next_tick;     /* 0 before the first event */
	int64_t last_event;    /* the time of the last one that was not a beacon */
	event_set event_kinds; /* EVENT_BIT() of each kind that the traces declare */
	uint64_t trace_events, used_events;
	uint64_t refused_events; /* their CPU or thread is beyond the limits */
	struct cpu **cpus;	 /* by id; NULL for one that nothing has mentioned */
	int32_t cpu_count;
	struct history history;
	struct thread_table threads;
	struct waits waits;
	struct losses losses;
	struct vcpus vcpus;
	struct callstacks callstacks;
	struct processes processes;
	/* Called at each multiple of TICK_NS, once the events up to that time are in. */
	void (*on_tick)(void *context);
	void *context;
};

struct host *host_new(const struct history_limits *limits, void (*on_tick)(void *context),
		      void *context);
void host_free(struct host *host);

/* An event that is older than `now` counts as happening now. */
void host_apply(struct host *host, const struct event_batch *batch);

/*
 * Crosses a gap in the events, such as a reconnection's, without the ticks in it. Events resume at
 * `resume`, and from `whole` on none is missing.
 */
void host_skip_gap(struct host *host, int64_t resume, int64_t whole);

/* NULL if nothing has mentioned that CPU. */
static inline struct cpu *host_cpu(const struct host *host, int32_t id)
{
	return id >= 0 && id < host->cpu_count ? host->cpus[id] : NULL;
}

#endif
