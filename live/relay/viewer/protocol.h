/* The bytes of lttng-relayd's viewer protocol. A reply can only be read knowing its request. */
#pragma once

#include "live/relay/url.h"

#include <glib.h>

#define VIEWER_REQUEST_SIZE 36 /* the largest */
#define VIEWER_SESSION_LIMIT 65536
#define VIEWER_STREAM_LIMIT 16384
#define VIEWER_METADATA_LIMIT ((uint64_t) 64 << 20)

/* These numbers are all the protocol's. */

enum viewer_command {
	VIEWER_CONNECT = 1,
	VIEWER_LIST = 2,
	VIEWER_ATTACH = 3,
	VIEWER_NEXT_INDEX = 4,
	VIEWER_GET_PACKET = 5,
	VIEWER_GET_METADATA = 6,
	VIEWER_NEW_STREAMS = 7,
	VIEWER_CREATE = 8,
	VIEWER_DETACH = 9,
};

enum viewer_status {
	VIEWER_OK = 1,
	ATTACH_TAKEN = 2,
	ATTACH_UNKNOWN = 3,
	ATTACH_NOT_LIVE = 4,
	INDEX_RETRY = 2,
	INDEX_HANG_UP = 3,
	INDEX_BEACON = 5,
	METADATA_NOTHING_NEW = 2,
	STREAMS_NOTHING_NEW = 2,
	STREAMS_ERROR = 3, /* the session is gone, or the relay has had a fault */
	STREAMS_HANG_UP = 4,
};

enum viewer_flag {
	VIEWER_HAS_METADATA = 1,
	VIEWER_HAS_STREAMS = 2,
};

struct viewer_request {
	enum viewer_command command;
	uint64_t id;	 /* of a session or a stream */
	uint64_t offset; /* VIEWER_GET_PACKET, in bytes */
	uint32_t length;
	bool from_start; /* VIEWER_ATTACH */
	void *owner;	 /* the sender's own */
	uint32_t minor;	 /* the relay's version, which the connection fills in */
};

/* Times are in cycles of the trace's clock. A beacon has only `end`. */
struct viewer_index {
	uint64_t offset, packet_bits, content_bits, begin, end;
};

struct viewer_reply {
	uint32_t status;
	uint32_t flags;
	uint32_t minor; /* the relay's version */
	struct viewer_index index;
	const uint8_t *data; /* points into what was parsed */
	size_t count;	     /* of the bytes, sessions or streams in `data` */
	GByteArray *buffer;  /* unless it is NULL, a reference to it keeps `data` */
};

struct viewer_stream {
	uint64_t id, trace_id;
	bool is_metadata;
	char name[256];
};

/* Returns the size. */
size_t viewer_encode(const struct viewer_request *request, uint8_t bytes[VIEWER_REQUEST_SIZE]);

/* The size of a reply that grants it, less any list or metadata. */
size_t viewer_expected_size(const struct viewer_request *request);

/*
 * Returns the reply's size as far as it is known, or 0 if no relay would send this. `reply` is
 * only meaningful if that size is within `length`.
 */
size_t viewer_parse(const struct viewer_request *request, const uint8_t *bytes, size_t length,
		    struct viewer_reply *reply);

/* Fills in `reply->count` of them. */
void viewer_sessions(const struct viewer_reply *reply, struct relay_session *sessions);
void viewer_stream_at(const struct viewer_reply *reply, size_t index, struct viewer_stream *stream);
