#include "src/util/writer.h"

#include "live/system/clock.h"
#include "live/system/io.h"

#include <glib.h>
#include <string.h>

struct piece {
	struct job job;
	struct writer *writer; /* only for the loop */
	int fd, error;
	size_t length;
	char text[];
};

static void write_piece(struct job *job)
{
	struct piece *piece = (struct piece *) job;

	piece->error = io_write_all(piece->fd, piece->text, piece->length);
}

static void count_piece(struct job *job)
{
	const struct piece *piece = (const struct piece *) job;

	piece->writer->bytes -= piece->length;
	piece->writer->moved_at = clock_monotonic_s();
	if (piece->error) {
		piece->writer->error = piece->error;
		piece->writer->failures++;
	}
}

bool writer_open(struct writer *writer, struct ev_loop *loop, int fd, size_t limit,
		 struct failure *failure)
{
	*writer = (struct writer){ worker_open(loop, "writer", failure), fd, .limit = limit };
	return writer->worker;
}

bool writer_put(struct writer *writer, const char *text, size_t length)
{
	/* A burst may fill the queue within one turn of the loop. */
	worker_wait(writer->worker, 0, 0);
	if (writer->bytes >= writer->limit)
		return false;

	struct piece *piece = g_malloc(sizeof(*piece) + length);

	*piece =
		(struct piece){ { write_piece, count_piece, NULL }, writer, writer->fd, 0, length };
	memcpy(piece->text, text, length);
	if (!writer->bytes)
		writer->moved_at = clock_monotonic_s();
	writer->bytes += length;
	worker_submit(writer->worker, &piece->job);
	return true;
}
