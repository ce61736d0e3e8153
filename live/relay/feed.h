/*
 * The traced host's side of the relay protocol, in the layout of LTTng 2.11 and later. It blocks.
 *
 * The first failure sticks, and turns every later call into nothing: feed_settle() and
 * feed_close() tell of it.
 */
#pragma once

#include "live/relay/url.h"

#include <glib.h>

struct feed_session {
	char host[HOST_NAME_SIZE];
	char name[SESSION_NAME_SIZE];
	uint32_t live_timer_us;
	int64_t created; /* in s since the epoch. With the names, it decides the session's folder */
	bool is_ctf_2;
};

/* Where the relay keeps a stream: in a ring of files, or with a size and count of 0 in one. */
struct feed_layout {
	const char *folder; /* of its trace, within the session's */
	const char *name;
	uint64_t file_size, file_count;
};

/* What the relay is told of a packet. Sizes are in bits, and times in cycles. */
struct feed_index {
	uint64_t size, content_size;
	uint64_t begin, end;
	uint64_t discarded;
	uint64_t class_id, instance_id, sequence;
};

struct feed;

/* Owned by the feed. */
struct feed_stream;

/* Once `stop_fd` is readable, a slow relay is not waited for. It may be -1. Never NULL. */
struct feed *feed_connect(const struct relay_address *control, uint16_t data_port, int stop_fd);

/* Returns the id that the relay lists it under. */
uint64_t feed_create_session(struct feed *feed, const struct feed_session *session);

/* First the traces, then their streams, then feed_publish(). More streams may follow likewise. */
void feed_add_trace(struct feed *feed, const char *folder, GBytes *metadata);
struct feed_stream *feed_add_stream(struct feed *feed, const struct feed_layout *layout);
void feed_publish(struct feed *feed);

/* Between the two ends of a packet goes its content, in any pieces. The relay adds the padding. */
void feed_begin_packet(struct feed *feed, struct feed_stream *stream,
		       const struct feed_index *index);
void feed_content(struct feed *feed, const void *bytes, size_t size);
void feed_end_packet(struct feed *feed, struct feed_stream *stream, const struct feed_index *index);

/* Promises that the stream has nothing before `cycles`. The relay may ignore it, so repeat it. */
void feed_beacon(struct feed *feed, const struct feed_stream *stream, uint64_t cycles);

/* Ends one stream before the others, so that a viewer can still read it all, and frees it. */
void feed_close_stream(struct feed *feed, struct feed_stream *stream);

/* For a failure of the caller's own, such as in the middle of a packet. */
void feed_fail(struct feed *feed, const struct failure *failure);

/*
 * Packets and beacons share a round trip, and may be held back until this is called. False after
 * any failure. `failure` may be NULL.
 */
bool feed_settle(struct feed *feed, struct failure *failure);

/* Ends the session as `lttng destroy` does, so that a viewer can still read it all, and frees. */
bool feed_close(struct feed *feed, struct failure *failure);
/* Hangs up and frees, which never blocks. */
void feed_drop(struct feed *feed);
