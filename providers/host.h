/* All that is known about one traced host: the providers' state, over one history ring. */
#pragma once

#include "providers/callstack.h"
#include "providers/explain/blame.h"
#include "providers/explain/churn.h"
#include "providers/explain/interrupted.h"
#include "providers/explain/quota.h"
#include "providers/explain/waits.h"
#include "providers/explain/why.h"
#include "providers/facts.h"
#include "providers/sched/loss.h"
#include "providers/sched/running.h"
#include "providers/sched/status.h"
#include "providers/switches.h"
#include "providers/vcpu.h"

struct host {
	struct model model;
	struct sched sched;
	struct facts facts;
	struct quotas quotas;
	struct switches switches;
	struct vcpus vcpus;
	struct interrupts interrupts;
	struct sleeps sleeps;
	struct processes processes;
	struct callstacks callstacks;

	/* Called at each multiple of TICK_NS, once the events up to that time are in. */
	void (*on_tick)(void *context);
	void *context;
};

struct host *host_new(const struct history_limits *limits, void (*on_tick)(void *context),
		      void *context);
void host_free(struct host *host);

/* An event that is older than `now` counts as happening now. */
void host_apply(struct host *host, const struct event_batch *batch);
/* When the oldest open wait or uninterruptible sleep began; INT64_MAX if there is none. */
int64_t host_oldest_delay(const struct host *host);
/*
 * Crosses a gap in the events, such as a reconnection's, without the ticks in it. Events resume at
 * `resume`, and from `whole` on none is missing.
 */
void host_skip_gap(struct host *host, int64_t resume, int64_t whole);
