/*
 * What a tracer and its child say to each other, one structure per packet on the child's standard
 * input. The first packet holds the tracer_options. The child's standard output is the
 * workspace's lock, so that a successor waits for it to tidy up.
 */
#pragma once

#include "live/tracer/control.h"

#include <sys/types.h>

struct tracer_order {
	enum order_kind {
		ORDER_START,	 /* unless tracing already runs */
		ORDER_STATEDUMP, /* only if it does */
		ORDER_ATTACHED,	 /* whichever of the two applies */
		ORDER_RECREATE,	 /* the relay no longer has the session */
		ORDER_SET_KINDS,
	} kind;
	event_set event_kinds;
};

struct tracer_report {
	enum report_kind {
		REPORT_ALIVE,
		REPORT_READY, /* the text is the host name */
		REPORT_FAILED,
		REPORT_NO_SESSIOND,
		REPORT_NO_RELAY,
		REPORT_STARTING, /* until the next report, the child is starting the session */
		REPORT_STARTED,
		REPORT_NOTE,
		REPORT_WARNING,
	} kind;
	enum control_fault fault;
	struct failure text;
	/* Of the session, with REPORT_READY. */
	int64_t created; /* in s since the epoch */
	uint32_t live_timer_us;
	uint64_t inventory_limit; /* bytes on the relay that are left for the inventory */
};

/* As argv[2]: the child inspects the machine instead. */
#define TRACER_CHILD_INSPECT "inspect"

/* Starts a child, and returns its pid and the socket that leads to it, or -1. `job` may be NULL. */
pid_t tracer_child_spawn(const struct tracer_options *options, const char *job, int lock,
			 int *channel, struct failure *failure);
