/* What a session is to hold: its events and the sizes of its buffers. Nothing here does I/O. */
#pragma once

#include "live/tracer/options.h"

#include <glib.h>

/* A live timer is never stretched beyond this. */
#define STRETCHED_TIMER_LIMIT_US 3000000U

#define VECTOR_KINDS (EVENT_BIT(EVENT_VECTOR_ENTRY) | EVENT_BIT(EVENT_VECTOR_EXIT))

enum channel_role {
	CHANNEL_KERNEL,
	CHANNEL_USER,
	/* A context is a whole channel's, so the few switches that need a stack have their own. */
	CHANNEL_STACKS,
	CHANNEL_ROLE_COUNT,
};

struct channel_plan {
	uint64_t subbuffer_size;
	uint64_t subbuffer_count;
	uint64_t file_size; /* on the relay, where each CPU's stream is a ring of files */
	uint64_t file_count;
	uint64_t inventory_limit; /* bytes that the session's channels leave for its inventory */
};

bool plan_has_domain(event_set event_kinds, bool user_space);
bool plan_has_channel(event_set event_kinds, enum channel_role role);
/* A session cannot gain a channel once it has started. */
bool plan_same_channels(event_set event_kinds, event_set other_kinds);

/* The number of domains, which is also the number of sessions that the relay lists. */
unsigned int plan_domain_count(event_set event_kinds);

/*
 * The event names and globs for one domain's main channel, borrowed and ended by NULL. `calls` may
 * be NULL. g_free() the list.
 */
const char **plan_events(event_set event_kinds, const struct call_events *calls, bool user_space);

/* The same without `calls`, as `lttng enable-event` takes them. For g_free(). */
char *plan_event_list(event_set event_kinds, bool user_space);

/* Clears the kinds that a kernel with these tracepoints lacks, and adds any that stand in. */
event_set plan_fit_kernel(event_set wanted_kinds, const char *const *tracepoints);

/*
 * The live timer to use, in microseconds, given how long it takes to ask the session daemon and
 * the relay one question each.
 *
 * While a kernel session starts, its consumer takes on one stream per CPU, each with such a round
 * trip. If the timer fires before the last, lttng-consumerd 2.13 deadlocks, and the session daemon
 * with it: the reader of the first packet holds the channel's lock while it waits for metadata
 * that only a started session has. So the timer is stretched where that could happen.
 */
uint32_t plan_live_timer(const struct tracer_options *options, uint32_t cpus,
			 int64_t round_trip_us);

/* Fails if the disk limit is too small for this many CPUs. */
bool plan_channel(struct channel_plan *plan, const struct tracer_options *options,
		  enum channel_role role, uint32_t cpus, struct failure *failure);
