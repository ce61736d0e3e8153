/* Leaves a silent stream out of a live merge, so that it does not blind the others. */
#pragma once

#include "live/relay/relay_stream.h"

/* Wall times, as in struct viewing_link. Ready for use when zeroed. */
struct stall_watch {
	int64_t timer;	    /* the longest live timer of the session */
	int64_t held_since; /* the merge has stood still, and some stream has had data, since */
	int64_t last_busy;  /* when some stream last had data */
	int64_t merge_time; /* trace time, as last seen */
	GArray *losses;	    /* struct event: one for each stalled stream that is missed */
};

void stall_watch_clear(struct stall_watch *watch);

/* Call it after the relay has answered. Sets and clears `stalled` in `streams`. */
void stall_watch_update(struct stall_watch *watch, struct viewing_link *link,
			const GPtrArray *streams);

/* Runs the merge, with losses that cover the time by which it moves. */
enum merge_status stall_watch_merge(const struct stall_watch *watch, struct merge *merge);

/* How long one thing may hold up all the rest. */
int64_t stall_watch_limit(const struct stall_watch *watch);
