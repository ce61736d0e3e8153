/* An LTTng daemon that this process starts when there is none, and that ends with it. */
#ifndef LIVE_TRACER_DAEMON_H
#define LIVE_TRACER_DAEMON_H

#include "live/system/child.h"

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
};

/* `argv` starts with the program. `environment` is NULL to inherit. */
bool daemon_start(struct daemon *daemon, const char *const *argv, char *const *environment,
		  struct failure *failure);

/* Asks it to end, if it runs. */
void daemon_stop(const struct daemon *daemon);

/* Kills it and its own children, if it runs. `ended` follows. */
void daemon_kill(const struct daemon *daemon);

/* Waits for its end until `deadline` (as process_finish()), then kills it. No call follows. */
void daemon_close(struct daemon *daemon, int64_t deadline);

/* Reaps a child, killing its group at `deadline`, a time from g_get_monotonic_time(). */
void process_finish(pid_t pid, int64_t deadline);

#endif
