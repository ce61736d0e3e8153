/*
 * What the child that runs libbabeltrace2 sends to its parent: a header, then `size` bytes.
 * Both are the same program, so structures travel as they are.
 */
#pragma once

#include "live/source.h"

#define FRAME_EVENT_LIMIT 1024
#define FRAME_TEXT_LIMIT 32768

enum frame_type {
	FRAME_ATTACHED,
	FRAME_DESCRIBED,
	FRAME_BATCH,
	FRAME_CAUGHT_UP,
	FRAME_VACANT,
	FRAME_ENDED,
};

struct frame_header {
	uint32_t type;
	uint32_t size;
	/* The rest is for FRAME_BATCH. */
	uint32_t event_count;
	float progress;
	uint64_t trace_events;
};

struct frame_ending {
	enum source_end end;
	struct failure failure;
};

union frame_body {
	struct trace_info trace;
	struct frame_ending ending;
	struct event events[FRAME_EVENT_LIMIT]; /* the text follows the last one in use */
	char bytes[FRAME_EVENT_LIMIT * sizeof(struct event) + FRAME_TEXT_LIMIT];
};

/*
 * The child decodes hostile input with a library that may corrupt its memory, so the parent
 * believes nothing that has not passed these.
 */
bool frame_header_is_valid(const struct frame_header *header);
/* `newest` is the time of the last event before this frame. */
bool frame_body_is_valid(const struct frame_header *header, const union frame_body *body,
			 int64_t newest);

/* The view of a FRAME_BATCH whose header is valid. */
struct event_batch frame_batch(const struct frame_header *header, const union frame_body *body);
