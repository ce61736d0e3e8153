/*
 * Catching up with a session that was running already. The protocol cannot seek to a time, so one
 * viewer learns the newest time, and a second passes over all that is too far before it.
 */
#pragma once

#include "live/relay/relay_stream.h"

/* Where a viewer begins. */
struct rewind {
	enum {
		START_NEWEST,
		START_LOOKING, /* at the newest, to end at once if the session has a past */
		START_OLDEST,
	} start;
	uint64_t from; /* cycles: with START_OLDEST, packets that end by then are passed over */
	int64_t until; /* trace time: the past ends there; 0 if there is none to catch up with */
	int64_t since; /* wall time, of the first look */
};

/* For START_LOOKING, which it changes once the streams have shown enough. `timer` is in ns. */
void rewind_look(struct rewind *rewind, const struct viewing_link *link, const GPtrArray *streams,
		 int64_t timer);

/* Whether catching up has taken so long that the present matters more. */
bool rewind_is_overdue(struct rewind *rewind, const struct viewing_link *link);
