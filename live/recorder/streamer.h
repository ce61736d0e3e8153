/* Keeps a recorder going, and makes a live session on a relay out of its events. */
#pragma once

#include "live/publish/publisher.h"

/* Called from the loop. None may close the streamer. */
struct streamer_sink {
	/* The session exists, or exists again, under this host name on the relay. */
	void (*ready)(void *context, const char *host);
	/* Each failed attempt to record, or to reach the relay. It is made again within 5 s. */
	void (*failed)(void *context, bool needs_operator, const struct failure *failure);
	void (*noted)(void *context, bool warning, const char *message);
	void *context;
};

struct streamer;

/* The recorder fills in the event kinds, CPUs and clock of `destination`. */
struct streamer *streamer_open(struct ev_loop *loop, unsigned topics,
			       const struct publisher_options *destination,
			       const struct streamer_sink *sink);
/* Accepts NULL. */
void streamer_close(struct streamer *streamer);
