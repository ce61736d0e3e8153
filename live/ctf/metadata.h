/* A trace's layout, whichever language declared it. It grows as a live session adds to it. */
#pragma once

#include "live/binding.h"
#include "live/ctf/type.h"

/* Each type here is a structure, or NULL if it is not declared. */

struct stream_declaration {
	uint64_t id;
	const struct type *packet_context, *event_header, *event_context;
};

struct event_declaration {
	const char *name;
	uint64_t id, stream_id;
	const struct type *context, *fields;
};

struct metadata {
	GStringChunk *strings; /* every name and text */
	GPtrArray *types;      /* every struct type */

	bool has_trace, has_environment, has_clock;
	const struct type *packet_header;
	uint8_t uuid[16], clock_uuid[16];
	struct trace_environment environment;
	int64_t clock_offset; /* ns from the epoch to the clock's zero */
	GArray *streams;      /* struct stream_declaration */
	GArray *events;	      /* struct event_declaration */
};

void metadata_init(struct metadata *metadata);
void metadata_clear(struct metadata *metadata);

/* These return why the native reader must refuse the trace, or NULL. */
const char *metadata_set_environment(struct metadata *metadata,
				     const struct trace_environment *environment);
/* The clock's zero is `seconds` and `cycles` after the epoch. */
const char *metadata_set_clock(struct metadata *metadata, uint64_t frequency, int64_t seconds,
			       int64_t cycles);

/* Reads 32 hexadecimal digits, with any dashes. Anything else gives zeroes. */
void uuid_from_text(const char *text, uint8_t uuid[16]);
