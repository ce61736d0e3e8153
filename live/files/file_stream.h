/* A recorded stream: the packets of one or more files, in order. */
#pragma once

#include "live/ctf/stream.h"
#include "live/files/trace_file.h"

struct file_stream {
	struct stream stream;
	struct trace_file *const *files; /* borrowed; those that are not finished */
	size_t file_count;
	struct file_buffer buffer;
	uint64_t offset;   /* of the current packet, or of where the next is looked for */
	uint64_t finished; /* bytes in earlier files */
	size_t wanted;	   /* bytes that the next event is known to need */
	bool searching;	   /* for a packet, after damage */
	bool may_repeat;   /* snapshots of one session can hold the same packets */
};

/* `start` is when the recording begins, which is where damage to a first packet is placed. */
struct file_stream *file_stream_new(struct trace_file *const *files, size_t count,
				    struct file_pool *pool, int64_t start);
void file_stream_free(struct file_stream *stream);
