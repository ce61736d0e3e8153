/* One file of packets, read through a buffer, and the index that LTTng may have left beside it. */
#pragma once

#include "live/ctf/packet.h"
#include "live/ctf/walk.h"

struct trace_file {
	char *path;
	guint directory; /* its place in the recording's list */
	struct trace *trace;
	uint64_t size;
	struct packet first; /* its first sound header; the class is NULL if it has none */
	int64_t order;	     /* a time that places it among the files of its stream */

	/* What the index says, as far as it was found. */
	bool cut_short;
	int64_t indexed_begin; /* of the first packet, or 0 */
	int64_t indexed_end;   /* of the last, or 0 */
};

/* What the files of one recording share. */
struct file_pool {
	size_t read_size;
	size_t descriptor_limit; /* beyond so many in all pools, files are opened anew for each read
				  */
	bool failed;
	struct failure failure;
};

struct file_buffer {
	struct file_pool *pool;
	const struct trace_file *file;
	int descriptor; /* or -1 */
	uint8_t *bytes;
	size_t length, capacity;
	uint64_t offset; /* of bytes[0] in the file */
};

/* Looks at the start of a file and at its index. An error is left in the pool. */
struct trace_file *trace_file_survey(const char *path, uint64_t size, struct trace *trace,
				     struct file_pool *pool);
void trace_file_free(struct trace_file *file);

/* Whether the index puts the packet at `offset` at quite another time. */
bool trace_file_index_contradicts(const struct trace_file *file, uint64_t offset,
				  const struct packet *packet);

void file_buffer_init(struct file_buffer *buffer, struct file_pool *pool,
		      const struct trace_file *file);
void file_buffer_clear(struct file_buffer *buffer);

/* The bytes from `offset` on: `wanted` or more, unless the file ends or the pool fails. */
struct window file_buffer_view(struct file_buffer *buffer, uint64_t offset, size_t wanted);

/* Parses the header at `offset`, leaving the buffer as it is. */
bool file_buffer_peek(struct file_buffer *buffer, uint64_t offset, struct packet *packet);

/* Searches one buffer's worth for a packet's magic number. Returns where to look next. */
uint64_t file_buffer_seek_magic(struct file_buffer *buffer, uint64_t offset);
