/* Streams a recording into a relay as a live session. It blocks until that is over. */
#pragma once

#include "live/files/recording.h"
#include "live/relay/url.h"

enum replay_stage {
	REPLAY_OFFERED, /* the relay lists the session */
	REPLAY_PLAYING,
	REPLAY_PLAYED, /* every packet has been sent */
};

struct replay_options {
	struct relay_address control;
	uint16_t data_port, live_port;
	const char *host, *session; /* the names that the relay lists */
	uint32_t live_timer_us;

	double speed;	 /* trace time for each unit of real time; 0 for as fast as possible */
	bool early;	 /* send a packet when it begins, not when it ends as a tracer must */
	bool wait;	 /* send no packet before a viewer attaches: it would skip them */
	int64_t hold_ns; /* how long the session stays open after its last packet */
	int stop_fd;	 /* when this is readable, the session is closed early; -1 for none */

	void (*reached)(void *context, enum replay_stage stage); /* may be NULL */
	void *context;
};

/* True if the session was closed in order, whether at its end or on request. */
bool replay_run(const struct recording *recording, const struct replay_options *options,
		struct failure *failure);
