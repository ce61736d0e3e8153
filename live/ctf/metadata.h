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

/* The clock's zero is `seconds` and `cycles` after the epoch. */
struct clock_declaration {
	uint64_t frequency; /* in Hz */
	int64_t seconds, cycles;
};

struct metadata {
	/* Set to learn only the uuid, the environment and the clock, of a trace of any layout. */
	bool outline;
	GStringChunk *strings; /* every name and text */
	GPtrArray *types;      /* every struct type */

	bool has_trace, has_environment, has_clock;
	const struct type *packet_header;
	uint8_t uuid[16], clock_uuid[16];
	struct trace_environment environment;
	const char *host, *session; /* NULL if the environment does not name them */
	struct clock_declaration clock;
	int64_t clock_offset; /* ns from the epoch to the clock's zero */
	GArray *streams;      /* struct stream_declaration */
	GArray *events;	      /* struct event_declaration */
};

void metadata_init(struct metadata *metadata);
void metadata_clear(struct metadata *metadata);

/* Takes one entry of the environment. `text` is NULL, or is copied. */
void metadata_set_entry(struct metadata *metadata, const char *key, const char *text,
			int64_t number);

/* These return why the native reader must refuse the trace, or NULL. */
const char *metadata_end_environment(struct metadata *metadata);
const char *metadata_set_clock(struct metadata *metadata, struct clock_declaration clock,
			       const char *uuid);
const char *metadata_add_stream(struct metadata *metadata, const struct stream_declaration *stream);
/* Takes the type in either case. */
const char *metadata_add_type(struct metadata *metadata, struct type *type);

/* Whether an outline is all that is wanted, and is complete. */
static inline bool metadata_is_outlined(const struct metadata *metadata)
{
	return metadata->outline && metadata->has_trace && metadata->has_environment &&
	       metadata->has_clock;
}

/* Reads 32 hexadecimal digits, with any dashes. Anything else gives zeroes. */
void uuid_from_text(const char *text, uint8_t uuid[16]);
