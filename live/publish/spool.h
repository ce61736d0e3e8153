/*
 * Turns events into packets, and holds them within a limit until they can be sent. Nothing here
 * does I/O or reads a clock. Times are in cycles: ns since the trace's clock was zero.
 */
#pragma once

#include "live/ctf/write/encoder.h"

/* A packet less its header, which depends on what has been sent before it. */
struct parcel {
	uint32_t stream; /* an index into a shipment's `streams` */
	uint32_t size;
	uint64_t begin, end;
	uint64_t events;
	uint64_t lost; /* events that are missing between `begin` and `end` */
	uint8_t bytes[];
};

struct spooled_stream {
	int32_t cpu; /* ID_UNKNOWN for the host's */
	uint64_t began;
};

/* All that the streams hold between two times. */
struct shipment {
	uint64_t begin, end;
	GPtrArray *parcels; /* each stream's are in order */
	GArray *streams;    /* struct spooled_stream. A later shipment's only has more */
	bool follows_drop;
};

struct spool_options {
	const struct schema *schema; /* borrowed */
	int64_t clock_offset;
	uint32_t cpu_count;
	size_t packet_limit; /* bytes, with the header */
	size_t memory_limit; /* beyond it, the oldest packets are dropped */
};

struct spool;

struct spool *spool_new(const struct spool_options *options);
void spool_free(struct spool *spool);

void spool_write(struct spool *spool, const struct event_batch *batch);

/* Closes every stream's packet at the newest time, which makes it ready to be taken. */
void spool_cut(struct spool *spool);

/* The oldest of what has been cut, about a MiB at most. NULL if there is none. */
struct shipment *spool_take(struct spool *spool);

/* Takes back the last shipment, which may not have arrived, as a loss. Frees it. */
void spool_write_off(struct spool *spool, struct shipment *shipment);

/* How many events it has dropped or written off. */
uint64_t spool_dropped(const struct spool *spool);

/* Accepts NULL. */
void shipment_free(struct shipment *shipment);
