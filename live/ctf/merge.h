/* Merges streams of events by time. */
#pragma once

#include "live/ctf/decoder.h"
#include "live/ctf/ranking.h"

#define BATCH_SIZE 512

enum lane_state {
	LANE_MOVED,   /* some work was done, though the run may be empty */
	LANE_STARVED, /* the run is empty, and nothing more can be had for now */
	LANE_FINISHED,
};

/*
 * The merge's view of a stream. The run is followed by an EVENT_TIME, the lane's promise that no
 * earlier event will follow. When the merge gets there, it asks for the next run. One more
 * event after that must be readable.
 */
struct lane {
	const struct event *head;
	struct run run;
	bool finished;
	/* It only accompanies the others: what it has from before they begin or after is left out.
	 */
	bool aside;
	enum lane_state (*refill)(struct lane *lane);
};

/* Ready for use when zeroed. */
struct merge {
	struct lane **lanes; /* earlier ones win ties */
	size_t lane_count;
	size_t leading; /* those that are neither finished nor aside */
	struct ranking ranking;
	uint64_t *successors; /* by lane: the key of what follows its head */
	int64_t epoch;	      /* what the keys' times are counted from */
	int64_t time;	      /* how far the merge has got */
	event_set plain;      /* the trace's own kinds that need no more than a copy */

	struct event *events; /* BATCH_SIZE and one more, each in a cache line */
	size_t count;
	uint64_t trace_events;
	GString *text;
	int64_t delivered_time;
	struct lane *blocker; /* after MERGE_STARVED */
};

enum merge_status {
	MERGE_MORE,
	MERGE_STARVED,
	MERGE_FINISHED, /* every lane is, unless it is aside */
};

void merge_clear(struct merge *merge);

/* Sets the lanes. Call it too when a lane has changed outside its refill(). */
void merge_set_lanes(struct merge *merge, struct lane *const *lanes, size_t count);

/* Adds to the batch until it is full, or a fraction of a millisecond's work has been done. */
enum merge_status merge_run(struct merge *merge);

/* Hands over the batch, which lasts until the next run. False if it has nothing to say. */
bool merge_take(struct merge *merge, struct event_batch *batch);
