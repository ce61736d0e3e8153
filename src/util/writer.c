#include "src/util/writer.h"

#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <unistd.h>

/* Shared by its owner and its thread; the last to let go frees it. */
struct writer {
	int fd;
	size_t limit;
	GMutex lock; /* guards what follows */
	GCond changed;
	GQueue pieces; /* GString; the head stays queued while it is written */
	size_t bytes, failures;
	int error;
	bool closed;
};

static void free_piece(gpointer piece)
{
	g_string_free(piece, TRUE);
}

static void clear(gpointer data)
{
	struct writer *writer = data;

	g_queue_clear_full(&writer->pieces, free_piece);
	g_mutex_clear(&writer->lock);
	g_cond_clear(&writer->changed);
}

/* Returns 0 or an errno. */
static int write_all(int fd, const GString *piece)
{
	for (size_t done = 0; done < piece->len;) {
		const ssize_t written = write(fd, piece->str + done, piece->len - done);

		if (written >= 0)
			done += (size_t) written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return errno;
	}
	return 0;
}

static gpointer run(gpointer data)
{
	struct writer *writer = data;

	g_mutex_lock(&writer->lock);
	while (!writer->closed) {
		GString *piece = g_queue_peek_head(&writer->pieces);

		if (!piece) {
			g_cond_wait(&writer->changed, &writer->lock);
			continue;
		}
		g_mutex_unlock(&writer->lock);

		const int error = write_all(writer->fd, piece);

		g_mutex_lock(&writer->lock);
		if (error) {
			writer->error = error;
			writer->failures++;
		}
		writer->bytes -= piece->len;
		free_piece(g_queue_pop_head(&writer->pieces));
	}
	g_mutex_unlock(&writer->lock);
	g_atomic_rc_box_release_full(writer, clear);
	return NULL;
}

struct writer *writer_open(int fd, size_t limit)
{
	struct writer *writer = g_atomic_rc_box_new0(struct writer);

	writer->fd = fd;
	writer->limit = limit;
	g_mutex_init(&writer->lock);
	g_cond_init(&writer->changed);
	g_thread_unref(g_thread_new("writer", run, g_atomic_rc_box_acquire(writer)));
	return writer;
}

void writer_close(struct writer *writer)
{
	if (!writer)
		return;
	g_mutex_lock(&writer->lock);
	writer->closed = true;
	g_cond_signal(&writer->changed);
	g_mutex_unlock(&writer->lock);
	g_atomic_rc_box_release_full(writer, clear);
}

bool writer_put(struct writer *writer, const char *text, size_t length)
{
	g_mutex_lock(&writer->lock);

	const bool fits = writer->bytes < writer->limit;

	if (fits) {
		writer->bytes += length;
		g_queue_push_tail(&writer->pieces, g_string_new_len(text, (gssize) length));
		g_cond_signal(&writer->changed);
	}
	g_mutex_unlock(&writer->lock);
	return fits;
}

size_t writer_backlog(struct writer *writer)
{
	g_mutex_lock(&writer->lock);

	const size_t backlog = writer->pieces.length;

	g_mutex_unlock(&writer->lock);
	return backlog;
}

size_t writer_take_failures(struct writer *writer, int *error)
{
	g_mutex_lock(&writer->lock);

	const size_t failures = writer->failures;

	*error = writer->error;
	writer->failures = 0;
	g_mutex_unlock(&writer->lock);
	return failures;
}
