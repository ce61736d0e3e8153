/* Turns the events of one packet into struct event, a run at a time. */
#pragma once

#include "live/ctf/packet.h"
#include "live/ctf/walk.h"

/* A run ends once it has this many bytes of text. */
#define RUN_TEXT_LIMIT 4096

struct run {
	struct event *events;
	size_t count, capacity; /* a switch's stack may go one beyond that */
	uint64_t unused;	/* events that were only skipped, or were folded into another */
	GString *text;		/* what the events' spans refer to, without terminators */
};

struct decoder {
	const struct stream_class *class;
	int32_t cpu;
	bool folds_wakings;
	int64_t clock_offset;
	uint64_t position, content_end; /* bits */
	uint64_t clock, clock_limit;	/* of the last event, and the most that it may reach */
};

enum decode_status {
	DECODE_RUN_FULL,
	DECODE_SHORT, /* the next event goes beyond the window */
	DECODE_PACKET_END,
	DECODE_DAMAGED,
};

void decoder_start(struct decoder *decoder, const struct trace *trace, const struct packet *packet);

/*
 * Appends to `run`. The window must not begin after decoder_offset(), nor end before it. After
 * damage, neither the decoder nor what it has appended is of any use.
 */
enum decode_status decoder_run(struct decoder *decoder, const struct window *window,
			       struct run *run);

/* Appends an EVENT_SKIPPED if the next event is whole and of no use. The decoder stays put. */
void decoder_mark_skipped(const struct decoder *decoder, const struct window *window,
			  struct run *run);

/* The first byte of the packet that is still needed. */
static inline uint64_t decoder_offset(const struct decoder *decoder)
{
	return decoder->position / 8;
}

static inline int64_t decoder_time(const struct decoder *decoder)
{
	return (int64_t) decoder->clock + decoder->clock_offset;
}
