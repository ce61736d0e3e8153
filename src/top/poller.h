/* Asks a watcher one question over and over, off the loop, so that a frozen one stops no key. */
#pragma once

#include "live/system/worker.h"
#include "src/util/json.h"

struct poller {
	/* The owner sets these, and zeroes the rest. */
	const char *path; /* as for socket_ask() */
	json_t *request;  /* must not change, since the worker reads it */
	double interval_s;
	/* Takes `answer` over, or gets NULL and a `problem`: each second of a frozen watcher. */
	void (*report)(void *context, json_t *answer, const char *problem);
	void *context;

	struct worker *worker;
	ev_timer timer; /* for the next question, or for the one that is overdue */
	gint64 asked_at_us;
};

/*
 * Asks at once, and waits a moment for the outcome, so `report` may be called before it returns.
 * It goes on from the default loop.
 */
bool poller_start(struct poller *poller, struct failure *failure);

/* Returns at once. A question that is stuck ends with the process. */
void poller_stop(struct poller *poller);
