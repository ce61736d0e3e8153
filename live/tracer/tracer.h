/* Sets up tracing of this machine, and keeps it up. liblttng-ctl runs in a child process. */
#pragma once

#include "live/tracer/options.h"

#include <ev.h>

/* Called from the loop, never from a tracer_*() function. None may close the tracer. */
struct tracer_sink {
	/* The session exists, or exists again, under this host name on the relay. */
	void (*ready)(void *context, const char *host);
	/* Each failed attempt, or the loss of a daemon. The tracer tries again within 5 s. */
	void (*failed)(void *context, const struct failure *failure);
	void (*noted)(void *context, bool warning, const char *message);
	void *context;
};

struct tracer;

/*
 * `loop` is libev's default loop. The session's lock is kept in /var/cache/schedwatch or, if not
 * root, in .cache/schedwatch under $LTTNG_HOME or $HOME. So are a private relay's files if there is
 * a `disk_limit`. A session that traces the kernel has the inventory beside it.
 */
struct tracer *tracer_open(struct ev_loop *loop, const struct tracer_options *options,
			   const struct tracer_sink *sink);

/* During `ready`: in s since the epoch. A session that is to be read with it has to say the same.
 */
int64_t tracer_session_created(const struct tracer *tracer);

/* Whether the latest failure is one that only the operator can mend, such as a missing module. */
bool tracer_needs_operator(const struct tracer *tracer);
/* Whether it was that LTTng cannot trace this kernel, or not for this user. */
bool tracer_lacks_kernel(const struct tracer *tracer);

/* Starts tracing or, if it already runs, regenerates the statedump for the new viewer. */
void tracer_viewer_attached(struct tracer *tracer);

/* Regenerates the statedump, though not so often that doing so causes more loss. */
void tracer_events_lost(struct tracer *tracer);

/* Traces these kinds from now on. */
void tracer_set_event_kinds(struct tracer *tracer, event_set event_kinds);

/* Removes the session and whatever else the tracer made. Waits 0.7 s at most. Accepts NULL. */
void tracer_close(struct tracer *tracer);

/* A program that opens a tracer calls tracer_child_main() when argv[1] is TRACER_CHILD. */
int tracer_child_main(int argc, char **argv);
