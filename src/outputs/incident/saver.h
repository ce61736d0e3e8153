/* The job of formatting one timeline and writing its files. */
#pragma once

#include "live/system/worker.h"
#include "src/outputs/incident/timeline.h"

struct save {
	struct job job;
	struct timeline *timeline;
	char *stem;
	size_t count_limit, size_limit;
	int niceness;  /* of the loop's thread */
	GError *error; /* the result */

	/* For the submitter. */
	void *context;
	bool again; /* it replaces an earlier save */
};

/* Takes the timeline over. Set the limits before submitting it. */
struct save *save_new(struct timeline *timeline, const char *stem, void (*done)(struct job *job));
