/* Fills a timeline's tracks from the history, in a time that no storm can lengthen. */
#pragma once

#include "src/alerts/record.h"
#include "src/outputs/incident/timeline.h"

/* Shared among one timeline's tracks. A track with more than its share is sampled. */
#define TIMELINE_SLICE_LIMIT 65536
/* Distinct threads and functions. Further ones go unnamed. */
#define TIMELINE_LABEL_LIMIT 512

/* Where one track's slices come from. */
struct track_source {
	guint track;
	const struct series *series;
	const struct thread *thread;   /* of TRACK_THREAD */
	const struct callstack *stack; /* of TRACK_CALLS */
	struct period slow_call;       /* at that level; empty if there is none */
	const struct link *link;       /* if `series` is the tenures of a CPU of that guest */
};

#define FELLOW_LIMIT 16

/* Whom the alert names. */
struct involved {
	const struct thread *victim; /* NULL if the kernel's trace knows none */
	const struct thread *culprits[NAMED_CULPRIT_LIMIT]; /* NULL for the idle task */
	size_t culprit_count;
	/* The threads that the victim waited on, or else the other vCPUs of its guest. */
	const struct thread *fellows[FELLOW_LIMIT];
	size_t fellow_count;
	bool is_chain; /* the former */
	bool shows_wakers;
};

/* `sources` holds struct track_source. Returns how many spans were read, to measure the work. */
size_t copier_fill(struct timeline *timeline, const struct view *view,
		   const struct involved *involved, const GArray *sources);

/* How many spans cover the period, counting no further than `limit` + 1. */
size_t copier_count(const struct series *series, struct period period, size_t limit);
