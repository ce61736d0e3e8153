/* The child's end of the pipe. It blocks, and ends the process if the parent has gone. */
#pragma once

#include "live/babeltrace/frame.h"

#include <glib.h>

struct outbox {
	int fd;
	int64_t newest;
	bool has_news;
	struct frame_header header; /* of the batch that is gathering */
	GString *text; /* the event just added may put its one text here, with a terminator */
	union frame_body body;
};

/* It lasts as long as the process. */
struct outbox *outbox_new(int fd);

/* Says that all is known up to `time`. Earlier times are ignored. */
void outbox_advance(struct outbox *outbox, int64_t time);

/* Counts one of the trace's own events, and advances to it. */
void outbox_count(struct outbox *outbox, int64_t time);

/*
 * Adds a copy of `blank` at the newest time, to be filled in before anything else is added. There
 * is room for one more event after it.
 */
struct event *outbox_add(struct outbox *outbox, const struct event *blank);

/* Sends what has gathered, if anything, as a batch that ends with EVENT_TIME. */
void outbox_flush(struct outbox *outbox);

/* Flushes, and sends a frame of any other type. */
void outbox_notify(struct outbox *outbox, enum frame_type type, const void *body, size_t size);

/* These flush, and exit without freeing: even freeing a graph waits for a frozen relay. */
_Noreturn void outbox_finish(struct outbox *outbox);
_Noreturn void outbox_fail(struct outbox *outbox, enum source_end end, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
