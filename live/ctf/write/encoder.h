/* Events and packet headers as bytes, in the layout that a schema declares. */
#pragma once

#include "live/ctf/write/schema.h"

/* No event takes more. */
#define ENCODED_EVENT_LIMIT (BINDING_TEXT_LIMIT + 256)
#define ENCODED_HEADER_SIZE 84

/* What one stream's next event depends on. */
struct encoder {
	uint64_t clock;	 /* cycles: of the last event, or of the beginning of the packet */
	int32_t running; /* the thread that the last switch put on its CPU; or ID_UNKNOWN */
};

/* Times are in cycles, and sizes in bytes, the header included. */
struct packet_header {
	const uint8_t *uuid;
	int32_t cpu; /* ID_UNKNOWN for the host's stream */
	uint64_t begin, end;
	uint64_t content_size, size;
	uint64_t sequence;
	uint64_t discarded; /* events, since the stream began */
};

/* Writes an event at `out`, and returns its end. `cycles` is its time, no less than the clock. */
uint8_t *encoder_put_event(struct encoder *encoder, uint8_t *out, const struct written_class *class,
			   const struct event_batch *batch, const struct event *event,
			   uint64_t cycles);

void encoder_put_header(uint8_t out[ENCODED_HEADER_SIZE], const struct packet_header *header);
