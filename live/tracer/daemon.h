/* An LTTng daemon that this process starts when there is none, and that ends with it. */
#pragma once

#include "live/system/child.h"
#include "live/tracer/options.h"

#include <ev.h>

struct daemon {
	/* The owner sets these and zeroes the rest. */
	struct ev_loop *loop;
	const char *program;
	int stop_signal;
	void (*ended)(void *context, const struct daemon *daemon, const struct failure *failure);
	void *context;

	pid_t pid; /* 0 unless it runs */
	ev_child exit;
	ev_io errors;
	char complaint[256]; /* the first error that it printed */

	/* Times are from g_get_monotonic_time(). */
	bool foreign;	    /* the last one that served was someone else's */
	int64_t not_before; /* when ours may be started */
	int64_t started_at;
	unsigned int attempts; /* at starting ours, since one last served */
};

enum daemon_absence {
	ABSENCE_NEW,	 /* someone else's has gone, and gets a while to come back */
	ABSENCE_PASSING, /* that while goes on, or ours has yet to answer */
	ABSENCE_LASTING, /* it is time to start ours */
};

/* Notes that one answers, whoever runs it. */
void daemon_served(struct daemon *daemon);

/* Notes that none does. Ours is killed if it has had its time. */
enum daemon_absence daemon_missed(struct daemon *daemon, const struct tracer_options *options);

bool daemon_start_sessiond(struct daemon *daemon, const struct tracer_options *options,
			   struct failure *failure);
bool daemon_start_relay(struct daemon *daemon, const struct tracer_options *options,
			const char *workspace, struct failure *failure);

/* Asks it to end, if it runs. */
void daemon_stop(const struct daemon *daemon);

/* Kills it and its own children, if it runs. `ended` follows. */
void daemon_kill(const struct daemon *daemon);

/* Waits for its end until `deadline` (as process_finish()), then kills it. No call follows. */
void daemon_close(struct daemon *daemon, int64_t deadline);

/* Reaps a child, killing its group at `deadline`, a time from g_get_monotonic_time(). */
void process_finish(pid_t pid, int64_t deadline);
