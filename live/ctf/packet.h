/* A packet's header and context. */
#pragma once

#include "live/ctf/trace.h"

#define PACKET_MAGIC "\xc1\x1f\xfc\xc1"
#define PACKET_MAGIC_SIZE 4
#define PACKET_SIZE_LIMIT (UINT64_C(1) << 32)

struct packet {
	const struct stream_class *class;
	uint64_t instance; /* 0 if the trace has none */
	int32_t cpu;
	int64_t begin, end; /* ns since the epoch */
	bool unfinished;    /* recovered from a crash: `end` only repeats `begin` */
	uint64_t content_bits;
	uint64_t size; /* bytes, padding included */
	uint64_t sequence;
	uint64_t discarded; /* events, since the stream began */
};

/* False unless `bytes` start with a whole header whose sizes and times make sense. */
bool packet_parse(const struct trace *trace, const uint8_t *bytes, size_t length,
		  struct packet *packet);

/* Converts a reading of the trace's clock. False if the time is out of range. */
bool packet_time(const struct trace *trace, uint64_t cycles, int64_t *time);

/* Whether its neighbours, which may be NULL, show that a packet's header cannot be right. */
bool packet_is_outlier(const struct packet *previous, const struct packet *packet,
		       const struct packet *next);
