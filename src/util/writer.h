/*
 * Writes to a descriptor from a thread of its own. A terminal, a pipe or a file can all block,
 * and making an inherited one non-blocking would do the same to every process that shares it.
 */
#ifndef SRC_UTIL_WRITER_H
#define SRC_UTIL_WRITER_H

#include <stdbool.h>
#include <stddef.h>

struct writer;

/* `limit` is the most bytes to queue. */
struct writer *writer_open(int fd, size_t limit);

/* Returns at once, dropping what is queued. A write that is stuck ends with the process. */
void writer_close(struct writer *writer);

/* Queues a copy. False, and nothing is queued, if the queue is full. */
bool writer_put(struct writer *writer, const char *text, size_t length);

/* How many pieces have yet to be written. */
size_t writer_backlog(struct writer *writer);

/* How many pieces could not be written since the last call; `*error` is why the last could not. */
size_t writer_take_failures(struct writer *writer, int *error);

#endif
