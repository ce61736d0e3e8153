#include "live/relay/feed.h"

#include "live/relay/channel.h"

#include <string.h>
#include <time.h>

#define OLDEST_MINOR 11
#define LTTNG_OK 10
#define FORMAT_CTF_1_8 1
#define FORMAT_CTF_2 2
#define CHUNK_NO_OPERATION 1
#define REPLY_PATH_LIMIT 4096

#define GREETING_PATIENCE_S 5
#define PATIENCE_S 30
#define PENDING_POLL_US 2000
/* Indexes and beacons that may share a round trip. */
#define UNANSWERED_LIMIT 256
/* Small packets are sent together, until they come to this many bytes. */
#define DATA_BATCH_SIZE 65536

enum command {
	ADD_STREAM = 1,
	CREATE_SESSION = 2,
	SEND_METADATA = 6,
	CLOSE_STREAM = 7,
	DATA_PENDING = 8,
	SEND_INDEX = 13,
	STREAMS_SENT = 16,
	ROTATE_STREAMS = 18,
	CREATE_CHUNK = 19,
	CLOSE_CHUNK = 20,
};

struct feed_stream {
	uint64_t handle;
	bool is_metadata;
	uint64_t class_id;
	uint64_t sent;		/* packets; the relay numbers them from 0 */
	uint64_t next_sequence; /* the tracer's own numbering */
};

struct feed {
	struct channel control, data;
	uint32_t minor;	     /* of the relay's own protocol */
	GPtrArray *streams;  /* struct feed_stream */
	GByteArray *message; /* what put() has gathered */
	/* What is yet to be sent to each port. */
	GByteArray *commands, *packets;
	unsigned unanswered; /* indexes among those commands */
	bool failed;
	struct failure failure;
};

/* Numbers are big-endian, of `size` bytes, and unaligned. */
static void put(struct feed *feed, size_t size, uint64_t value)
{
	const uint64_t big = GUINT64_TO_BE(value);

	g_byte_array_append(feed->message, (const guint8 *) &big + sizeof(big) - size,
			    (guint) size);
}

static void put_string(struct feed *feed, const char *text)
{
	g_byte_array_append(feed->message, (const guint8 *) text, (guint) strlen(text) + 1);
}

static void flush(struct feed *feed, const struct channel *channel, GByteArray *bytes)
{
	feed->failed =
		feed->failed || !channel_send(channel, bytes->data, bytes->len, &feed->failure);
	g_byte_array_set_size(bytes, 0);
}

static void queue_command(struct feed *feed, enum command command)
{
	channel_put_command(feed->commands, command, feed->message->data, feed->message->len);
	g_byte_array_set_size(feed->message, 0);
}

static void receive_bytes(struct feed *feed, void *data, size_t size)
{
	feed->failed = feed->failed || !channel_receive(&feed->control, data, size, &feed->failure);
}

/* Returns 0 after a failure. */
static uint64_t get(struct feed *feed, size_t size)
{
	uint64_t big = 0;

	receive_bytes(feed, (char *) &big + sizeof(big) - size, size);
	return feed->failed ? 0 : GUINT64_FROM_BE(big);
}

static void require(struct feed *feed, bool condition, const char *problem)
{
	if (!feed->failed && !condition)
		feed->failed = !channel_fail(&feed->control, problem, &feed->failure);
}

static void get_status(struct feed *feed, const char *request)
{
	const uint64_t code = get(feed, 4);

	if (!feed->failed && code != LTTNG_OK)
		feed->failed =
			!failure_set(&feed->failure,
				     "the relay refused to %s (LTTng error %u); see its log, "
				     "and check that it can write to its output directory",
				     request, (unsigned) code);
}

static void skip_path(struct feed *feed)
{
	const uint64_t length = get(feed, 4);
	char path[REPLY_PATH_LIMIT];

	require(feed, length <= sizeof(path), "its answer makes no sense");
	receive_bytes(feed, path, length);
}

/* Sends all that is queued, and takes the answers to the indexes in it. */
static void exchange(struct feed *feed)
{
	flush(feed, &feed->data, feed->packets);
	flush(feed, &feed->control, feed->commands);
	for (; feed->unanswered; feed->unanswered--)
		get_status(feed, "index a packet");
}

static void send_command(struct feed *feed, enum command command)
{
	queue_command(feed, command);
	exchange(feed);
}

static void call(struct feed *feed, enum command command, const char *request)
{
	send_command(feed, command);
	get_status(feed, request);
}

struct feed *feed_connect(const struct relay_address *control, uint16_t data_port, int stop_fd)
{
	struct feed *feed = g_new0(struct feed, 1);

	feed->minor = RELAY_CTF_2_MINOR;
	feed->control =
		(struct channel){ *control, "control", stop_fd, GREETING_PATIENCE_S, -1, 0 };
	feed->data = (struct channel){ *control, "data", stop_fd, GREETING_PATIENCE_S, -1, 0 };
	feed->data.address.port = data_port;
	feed->streams = g_ptr_array_new_with_free_func(g_free);
	feed->message = g_byte_array_new();
	feed->commands = g_byte_array_new();
	feed->packets = g_byte_array_new();
	feed->failed = !channel_connect(&feed->control, &feed->failure) ||
		       !channel_greet(&feed->control, &feed->minor, &feed->failure);
	require(feed, feed->minor >= OLDEST_MINOR, "it is older than version 2.11");
	feed->failed = feed->failed || !channel_connect(&feed->data, &feed->failure);
	feed->control.patience_s = feed->data.patience_s = PATIENCE_S;
	return feed;
}

uint64_t feed_create_session(struct feed *feed, const struct feed_session *session)
{
	const uint64_t created = (uint64_t) session->created;

	if (!feed->failed && session->is_ctf_2 && feed->minor < RELAY_CTF_2_MINOR)
		feed->failed = !failure_set(
			&feed->failure,
			"the recording is in CTF 2, and the relay at %s is version 2.%u; "
			"replay it to lttng-relayd 2.15 or later, or use 'schedwatch analyze'",
			feed->control.address.name, feed->minor);
	put(feed, 4, strlen(session->name) + 1);
	put(feed, 4, strlen(session->host) + 1);
	put(feed, 4, 1); /* the length of the base path */
	put(feed, 4, session->live_timer_us);
	put(feed, 1, false); /* a snapshot */
	put(feed, 1, false); /* the name ends with the creation time */
	for (int i = 0; i < 4; i++)
		put(feed, 4, g_random_int()); /* the session daemon's UUID */
	put(feed, 8, 0);		      /* and its id for the session */
	put(feed, 8, created);
	put(feed, 1, false); /* there is a current chunk */
	put(feed, 8, 0);
	if (feed->minor >= RELAY_CTF_2_MINOR)
		put(feed, 4, session->is_ctf_2 ? FORMAT_CTF_2 : FORMAT_CTF_1_8);
	put_string(feed, session->name);
	put_string(feed, session->host);
	put_string(feed, "");
	send_command(feed, CREATE_SESSION);

	const uint64_t id = get(feed, 8);

	get_status(feed, "create the session");
	skip_path(feed);

	put(feed, 8, 0); /* the chunk's id */
	put(feed, 8, created);
	put(feed, 4, 0); /* the length of its name */
	call(feed, CREATE_CHUNK, "create the session's directory");
	return id;
}

struct feed_stream *feed_add_stream(struct feed *feed, const struct feed_layout *layout)
{
	struct feed_stream *stream = g_new0(struct feed_stream, 1);

	put(feed, 4, strlen(layout->name) + 1);
	put(feed, 4, strlen(layout->folder) + 1);
	put(feed, 8, layout->file_size);
	put(feed, 8, layout->file_count);
	put(feed, 8, 0); /* the chunk's id */
	put_string(feed, layout->name);
	put_string(feed, layout->folder);
	send_command(feed, ADD_STREAM);
	stream->handle = get(feed, 8);
	get_status(feed, "add a stream");
	g_ptr_array_add(feed->streams, stream);
	return stream;
}

void feed_add_trace(struct feed *feed, const char *folder, GBytes *metadata)
{
	struct feed_stream *stream = feed_add_stream(
		feed, &(struct feed_layout){ .folder = folder, .name = "metadata" });

	/* All in one message, so that no viewer gets half a declaration. It has no answer. */
	stream->is_metadata = true;
	put(feed, 8, stream->handle);
	put(feed, 4, 0); /* padding */
	g_byte_array_append(feed->message, g_bytes_get_data(metadata, NULL),
			    (guint) g_bytes_get_size(metadata));
	send_command(feed, SEND_METADATA);
}

void feed_publish(struct feed *feed)
{
	call(feed, STREAMS_SENT, "publish the streams");
}

void feed_begin_packet(struct feed *feed, struct feed_stream *stream,
		       const struct feed_index *index)
{
	const uint64_t content = (index->content_size + 7) / 8;

	put(feed, 8, 0); /* the circuit */
	put(feed, 8, stream->handle);
	put(feed, 8, stream->sent++);
	put(feed, 4, content);
	put(feed, 4, index->size / 8 - content);
	feed_content(feed, feed->message->data, feed->message->len);
	g_byte_array_set_size(feed->message, 0);
}

void feed_content(struct feed *feed, const void *bytes, size_t size)
{
	g_byte_array_append(feed->packets, bytes, (guint) size);
	if (feed->packets->len >= DATA_BATCH_SIZE)
		flush(feed, &feed->data, feed->packets);
}

static void queue_index(struct feed *feed, const struct feed_stream *stream,
			const struct feed_index *index)
{
	const uint64_t fields[] = { stream->handle,	 stream->sent - 1, index->size,
				    index->content_size, index->begin,	   index->end,
				    index->discarded,	 stream->class_id, index->instance_id,
				    index->sequence };

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		put(feed, 8, fields[i]);
	queue_command(feed, SEND_INDEX);
	if (++feed->unanswered == UNANSWERED_LIMIT)
		exchange(feed);
}

void feed_end_packet(struct feed *feed, struct feed_stream *stream, const struct feed_index *index)
{
	stream->class_id = index->class_id;
	stream->next_sequence = index->sequence + 1;
	queue_index(feed, stream, index);
}

void feed_beacon(struct feed *feed, const struct feed_stream *stream, uint64_t cycles)
{
	queue_index(feed, stream, &(struct feed_index){ .end = cycles });
}

void feed_fail(struct feed *feed, const struct failure *failure)
{
	if (!feed->failed)
		feed->failure = *failure;
	feed->failed = true;
}

bool feed_settle(struct feed *feed, struct failure *failure)
{
	exchange(feed);
	if (feed->failed && failure)
		*failure = feed->failure;
	return !feed->failed;
}

/* The two connections are not ordered: commands can overtake the packets that they are about. */
static void await_packets(struct feed *feed, const struct feed_stream *stream)
{
	const int64_t deadline = g_get_monotonic_time() + PATIENCE_S * G_USEC_PER_SEC;

	while (stream->sent && !feed->failed) {
		put(feed, 8, stream->handle);
		put(feed, 8, stream->sent - 1);
		send_command(feed, DATA_PENDING);
		if (get(feed, 4) != 1)
			return;
		if (g_get_monotonic_time() > deadline)
			feed->failed = !channel_fail(&feed->data, "packets do not reach it",
						     &feed->failure);
		g_usleep(PENDING_POLL_US);
	}
}

/* Unless streams leave their chunk first, closing them takes unread packets from the viewer. */
static void leave_chunk(struct feed *feed, struct feed_stream *const *streams, size_t count)
{
	g_autoptr(GPtrArray) written = g_ptr_array_new();

	for (size_t i = 0; i < count; i++) {
		await_packets(feed, streams[i]);
		if (streams[i]->sent || streams[i]->is_metadata)
			g_ptr_array_add(written, streams[i]);
	}
	put(feed, 4, written->len);
	put(feed, 1, false); /* there is a new chunk */
	put(feed, 8, 0);
	for (guint i = 0; i < written->len; i++) {
		const struct feed_stream *stream = written->pdata[i];

		put(feed, 8, stream->handle);
		put(feed, 8, stream->next_sequence);
	}
	call(feed, ROTATE_STREAMS, "finish the streams");
}

static void close_streams(struct feed *feed, struct feed_stream *const *streams, size_t count)
{
	leave_chunk(feed, streams, count);
	/* Backwards, so that metadata outlasts the streams that need it. */
	while (count-- > 0) {
		put(feed, 8, streams[count]->handle);
		put(feed, 8, streams[count]->sent - 1);
		call(feed, CLOSE_STREAM, "close a stream");
	}
}

void feed_close_stream(struct feed *feed, struct feed_stream *stream)
{
	close_streams(feed, &stream, 1);
	g_ptr_array_remove(feed->streams, stream);
}

bool feed_close(struct feed *feed, struct failure *failure)
{
	close_streams(feed, (struct feed_stream *const *) feed->streams->pdata, feed->streams->len);
	put(feed, 8, 0); /* the chunk's id */
	put(feed, 8, (uint64_t) time(NULL));
	put(feed, 1, true); /* there is a command to close it with */
	put(feed, 4, CHUNK_NO_OPERATION);
	call(feed, CLOSE_CHUNK, "close the session");
	skip_path(feed);

	const bool healthy = feed_settle(feed, failure);

	feed_drop(feed);
	return healthy;
}

void feed_drop(struct feed *feed)
{
	channel_close(&feed->data);
	channel_close(&feed->control);
	g_ptr_array_unref(feed->streams);
	g_byte_array_unref(feed->message);
	g_byte_array_unref(feed->commands);
	g_byte_array_unref(feed->packets);
	g_free(feed);
}
