/* What a tracer is to trace, and where that goes. */
#pragma once

#include "live/relay/url.h"

struct tracer_options {
	char session[SESSION_NAME_SIZE];
	/* EVENT_BIT() of each kind to trace. A domain with none of them is left alone. */
	event_set event_kinds;
	struct call_events calls;
	uint32_t live_timer_us; /* at least; a note says so if a large or slow host needs more */
	/*
	 * Bytes that the session may take on the relay. The user-space half is taken once for each
	 * user who runs traced programs. 0 stands for 1 GiB with `remote`, and otherwise for a
	 * small ring, which a private relay keeps in memory.
	 */
	uint64_t disk_limit;
	uint64_t memory_limit;	/* the most that such a ring may take; 0 for any. The tracer sets it
				 */
	uint32_t time_limit_ms; /* a daemon that is mute for this long has hung; 0 for 30 s */
	/*
	 * Where to stream. With `remote`, tracing starts at once. Otherwise this is a loopback
	 * relay, which is started if nothing listens there, and tracing waits for
	 * tracer_viewer_attached().
	 */
	bool remote;
	struct relay_address control;
	uint16_t data_port;
	uint16_t live_port; /* with `remote` it may be closed to this host, or 0 if unknown */
};

/* As argv[1]: this process is a tracer's child. */
#define TRACER_CHILD "--child=tracer"
