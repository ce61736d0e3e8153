/* What the child that runs libbabeltrace2 is to read. */
#pragma once

#include "live/relay/url.h"

#define DAMAGE_REMEDY "the trace is damaged: the native reader skips bad packets (--reader native)"

/* The child's arguments are a recording's directories, or a session's URL. This is its input. */
struct read_request {
	struct call_events calls;
	bool live;
	/* If live. Relays count ids up, so one above `session.id` is a successor's. */
	struct relay_address relay;
	struct relay_session session;
};
