/*
 * Finds how far a lasting backlog goes, which the protocol has no way to ask. An idle stream's
 * beacon tells. If there is none, one stream is sent ahead through its index.
 */
#pragma once

#include "live/relay/relay_stream.h"

/* Wall times, as in struct viewing_link. Ready for use when zeroed. */
struct scout {
	int64_t since; /* it has been waiting, or ahead; 0 before the first look */
	bool ahead;
	bool done;
};

/*
 * Returns the newest trace time on the relay once, when it is found, and otherwise 0. If `ahead`
 * is still set when it is `done`, a stream has left its place, and needs a new connection.
 */
int64_t scout_look(struct scout *scout, const struct viewing_link *link, const GPtrArray *streams);
