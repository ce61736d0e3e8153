#include "live/relay/viewer/protocol.h"

#include <string.h>

/* Each side speaks the older of the two versions. Since 2.4 only the list of sessions differs. */
#define MAJOR 2
#define MINOR RELAY_CTF_2_MINOR
#define FORMAT_CTF_2 1
#define COMMAND_CONNECTION 1
#define SEEK_BEGINNING 1
#define SEEK_NEWEST 2

#define HEADER_SIZE 16
#define HOST_FIELD 64
#define NAME_FIELD 255
#define PATH_FIELD 4096
#define SESSION_SIZE (20 + HOST_FIELD + NAME_FIELD)
/* From 2.15 on, a session is this much and then its two names, whose lengths are in it. */
#define SESSION_HEAD 32
#define SESSION_LENGTHS_AT 20
#define NAME_LIMIT 1024
#define STREAM_SIZE (20 + PATH_FIELD + NAME_FIELD)

/* Of replies. */
static const struct {
	size_t head, item;
} sizes[] = {
	[VIEWER_CONNECT] = { 20, 0 },
	[VIEWER_LIST] = { 4, SESSION_SIZE },
	[VIEWER_ATTACH] = { 8, STREAM_SIZE },
	[VIEWER_NEXT_INDEX] = { 64, 0 },
	[VIEWER_GET_PACKET] = { 12, 1 },
	[VIEWER_GET_METADATA] = { 12, 1 },
	[VIEWER_NEW_STREAMS] = { 8, STREAM_SIZE },
	[VIEWER_CREATE] = { 4, 0 },
	[VIEWER_DETACH] = { 4, 0 },
};

/* Integers are big-endian. These move the cursor. */

static void put(uint8_t **cursor, uint64_t value, size_t size)
{
	while (size--)
		*(*cursor)++ = (uint8_t) (value >> 8 * size);
}

static uint32_t take_32(const uint8_t **cursor)
{
	uint32_t value;

	memcpy(&value, *cursor, sizeof(value));
	*cursor += sizeof(value);
	return GUINT32_FROM_BE(value);
}

static uint64_t take_64(const uint8_t **cursor)
{
	const uint64_t high = take_32(cursor);

	return high << 32 | take_32(cursor);
}

/* Takes `size` bytes, and keeps as many as `room` allows with a terminator. */
static void take_text(const uint8_t **cursor, size_t size, char *text, size_t room)
{
	memset(text, 0, room);
	memcpy(text, *cursor, strnlen((const char *) *cursor, MIN(size, room - 1)));
	*cursor += size;
}

size_t viewer_encode(const struct viewer_request *request, uint8_t bytes[VIEWER_REQUEST_SIZE])
{
	uint8_t *body = bytes + HEADER_SIZE;

	if (request->command == VIEWER_CONNECT) {
		put(&body, UINT64_MAX, 8);
		put(&body, MAJOR, 4);
		put(&body, MINOR, 4);
		put(&body, COMMAND_CONNECTION, 4);
	} else if (request->command != VIEWER_LIST && request->command != VIEWER_CREATE) {
		put(&body, request->id, 8);
	}
	if (request->command == VIEWER_ATTACH) {
		put(&body, 0, 8);
		put(&body, request->from_start ? SEEK_BEGINNING : SEEK_NEWEST, 4);
	} else if (request->command == VIEWER_GET_PACKET) {
		put(&body, request->offset, 8);
		put(&body, request->length, 4);
	}

	const size_t size = (size_t) (body - bytes);

	put(&bytes, size - HEADER_SIZE, 8);
	put(&bytes, request->command, 4);
	put(&bytes, 0, 4);
	return size;
}

size_t viewer_expected_size(const struct viewer_request *request)
{
	return sizes[request->command].head + request->length;
}

static void take_index(const uint8_t **cursor, struct viewer_reply *reply)
{
	reply->index.offset = take_64(cursor);
	reply->index.packet_bits = take_64(cursor);
	reply->index.content_bits = take_64(cursor);
	reply->index.begin = take_64(cursor);
	reply->index.end = take_64(cursor);
	*cursor += 16; /* what the packet's own header also says */
	reply->status = take_32(cursor);
	reply->flags = take_32(cursor);
}

/* Reads the fixed part of a reply. False if it is absurd. */
static bool take_head(const struct viewer_request *request, const uint8_t *cursor,
		      struct viewer_reply *reply)
{
	uint64_t count = 0, limit = 0;

	reply->status = VIEWER_OK;
	switch (request->command) {
	case VIEWER_CONNECT:
		take_64(&cursor);
		if (take_32(&cursor) != MAJOR)
			return false;
		reply->minor = take_32(&cursor);
		break;
	case VIEWER_CREATE:
		return take_32(&cursor) == VIEWER_OK;
	case VIEWER_DETACH:
		reply->status = take_32(&cursor);
		break;
	case VIEWER_NEXT_INDEX:
		take_index(&cursor, reply);
		break;
	case VIEWER_LIST:
		count = take_32(&cursor);
		limit = VIEWER_SESSION_LIMIT;
		break;
	case VIEWER_ATTACH:
	case VIEWER_NEW_STREAMS:
		reply->status = take_32(&cursor);
		count = take_32(&cursor);
		limit = VIEWER_STREAM_LIMIT;
		break;
	case VIEWER_GET_PACKET:
		reply->status = take_32(&cursor);
		count = take_32(&cursor);
		limit = request->length;
		break;
	case VIEWER_GET_METADATA:
		count = take_64(&cursor);
		reply->status = take_32(&cursor);
		limit = VIEWER_METADATA_LIMIT;
		break;
	}
	reply->count = reply->status == VIEWER_OK && count <= limit ? (size_t) count : 0;
	/* No command has a status near this; a reply that is out of step soon does. */
	return reply->status >= VIEWER_OK && reply->status < 16 && count <= limit;
}

/* The size of a 2.15 list that begins at `bytes[size]`, as viewer_parse() returns it. */
static size_t measure_sessions(const uint8_t *bytes, size_t length, size_t size, size_t count)
{
	for (; count && size + SESSION_HEAD <= length; count--) {
		const uint8_t *cursor = bytes + size + SESSION_LENGTHS_AT;
		const size_t host = take_32(&cursor);
		const size_t name = take_32(&cursor);

		if (host > NAME_LIMIT || name > NAME_LIMIT)
			return 0;
		size += SESSION_HEAD + host + name;
	}
	return size + count * SESSION_HEAD;
}

size_t viewer_parse(const struct viewer_request *request, const uint8_t *bytes, size_t length,
		    struct viewer_reply *reply)
{
	const size_t head = sizes[request->command].head;

	if (length < head)
		return head;
	*reply = (struct viewer_reply){ .minor = request->minor, .data = bytes + head };
	if (!take_head(request, bytes, reply))
		return 0;
	if (request->command == VIEWER_LIST && request->minor >= RELAY_CTF_2_MINOR)
		return measure_sessions(bytes, length, head, reply->count);
	return head + reply->count * sizes[request->command].item;
}

void viewer_sessions(const struct viewer_reply *reply, struct relay_session *sessions)
{
	const bool has_format = reply->minor >= RELAY_CTF_2_MINOR;
	const uint8_t *cursor = reply->data;

	for (size_t i = 0; i < reply->count; i++) {
		struct relay_session *session = &sessions[i];

		session->id = take_64(&cursor);
		session->live_timer_us = take_32(&cursor);
		session->viewers = take_32(&cursor);
		session->streams = take_32(&cursor);

		const size_t host = has_format ? take_32(&cursor) : HOST_FIELD;
		const size_t name = has_format ? take_32(&cursor) : NAME_FIELD;

		session->is_ctf_2 = has_format && take_32(&cursor) == FORMAT_CTF_2;
		take_text(&cursor, host, session->host, sizeof(session->host));
		take_text(&cursor, name, session->name, sizeof(session->name));
	}
}

void viewer_stream_at(const struct viewer_reply *reply, size_t index, struct viewer_stream *stream)
{
	const uint8_t *cursor = reply->data + index * STREAM_SIZE;

	stream->id = take_64(&cursor);
	stream->trace_id = take_64(&cursor);
	stream->is_metadata = take_32(&cursor);
	cursor += PATH_FIELD;
	take_text(&cursor, NAME_FIELD, stream->name, sizeof(stream->name));
}
