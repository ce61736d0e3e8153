/* A recording as packets, found through its index files and never decoded. */
#pragma once

#include "live/ctf/identity.h"
#include "live/files/recording.h"

#include <stdint.h>

/* Stands for a number that old index files lack. */
#define TAPE_ABSENT UINT64_MAX

/* An index entry. Sizes are in bits, and times in cycles of the trace's clock. */
struct tape_packet {
	const char *path; /* the tape's */
	uint64_t offset;  /* in bytes */
	uint64_t size, content_size;
	uint64_t begin, end;
	uint64_t discarded; /* events, since the stream began */
	uint64_t class_id, instance_id, sequence;
};

struct tape_trace {
	char *name; /* of its directory on a relay: unique, lest one replay overwrite another */
	GBytes *metadata;
	struct identity identity;
	uint64_t frequency; /* in Hz */
	int64_t origin;	    /* the time of cycle 0, in ns since the epoch */
};

struct tape_stream {
	const struct tape_trace *trace;
	char *name;
	GArray *packets; /* struct tape_packet, in order; never empty */
};

struct tape {
	GPtrArray *traces;  /* struct tape_trace; each has a stream */
	GPtrArray *streams; /* struct tape_stream; never empty */
	GStringChunk *paths;
};

struct tape *tape_load(const struct recording *recording, struct failure *failure);
void tape_free(struct tape *tape);

/* Between cycles and ns since the epoch. Both round down, and saturate. */
int64_t tape_time(const struct tape_trace *trace, uint64_t cycles);
uint64_t tape_cycles(const struct tape_trace *trace, int64_t time);
