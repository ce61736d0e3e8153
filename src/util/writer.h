/*
 * Writes to a descriptor off the loop. A terminal, a pipe or a file can all block, and making an
 * inherited one non-blocking would do the same to every process that shares it.
 */
#pragma once

#include "live/system/worker.h"

struct writer {
	struct worker *worker; /* its backlog is the pieces that have yet to be written */
	int fd;
	size_t bytes, limit; /* queued */
	double moved_at;     /* when the queue last began or advanced, in monotonic seconds */
	size_t failures;     /* pieces that could not be written; the owner may reset it */
	int error;	     /* why the last of those could not */
};

/* To end it, close its worker. */
bool writer_open(struct writer *writer, struct ev_loop *loop, int fd, size_t limit,
		 struct failure *failure);
/* Queues a copy. False, and nothing is queued, if the queue is full. */
bool writer_put(struct writer *writer, const char *text, size_t length);
