/* One stream's way through its packets, wherever they come from: events, losses and damage. */
#pragma once

#include "live/ctf/merge.h"

/* A packet with a larger event counts as damaged. */
#define EVENT_SIZE_LIMIT ((size_t) 4 << 20)

struct stream {
	struct lane lane; /* first, so that a lane leads to its stream */
	const struct trace *trace;
	struct decoder decoder;
	struct packet packet; /* the last one accepted; its class is NULL before the first */
	bool in_packet;
	bool had_event;	   /* of the trace's own, used or not */
	bool joined_late;  /* what was lost before its first packet is not ours to report */
	bool wants_first;  /* unless packets are missing, the first to come has the number 0 */
	bool begun, ended; /* and that has been marked, or need not be */
	int32_t cpu;
	int64_t time;	     /* of the last event or loss */
	int64_t sound_until; /* where damage would begin; 0 if that is not known */
	uint64_t damaged;    /* packets that are yet to be reported */
	uint64_t skipped;    /* damaged ones, which will show as a gap in the sequence */
};

/* The inventory vouches for no CPU and repeats itself, so it has no marks and no losses. */
static inline bool stream_is_inventory(const struct stream *stream)
{
	return stream->trace->binder.own && stream->cpu == ID_UNKNOWN;
}

/* `name` gives the CPU until a packet does. */
void stream_init(struct stream *stream, const struct trace *trace, const char *name,
		 enum lane_state (*refill)(struct lane *lane));
void stream_clear(struct stream *stream);

/* A refill begins a run, adds to it with the calls that follow, decoding once at most, and ends it.
 */
void stream_begin_run(struct stream *stream);

/* Starts on a packet, or counts it as damaged if it is out of line. `next` may be NULL. */
bool stream_open_packet(struct stream *stream, const struct packet *packet,
			const struct packet *next);

/*
 * If `packet`, which is yet to be opened, tells of a loss before it, reports that as lasting until
 * `until`. Its size is reported when the packet is opened.
 */
void stream_foretell_loss(struct stream *stream, const struct packet *packet, int64_t until);

void stream_add_loss(struct stream *stream, enum loss_cause cause, uint64_t count, int64_t time,
		     int64_t until);

/* Leaves the packet at its end or at damage. True if it takes a larger window to move on. */
bool stream_decode(struct stream *stream, const struct window *window);

/* Reports the damage so far, if there is any, as lasting until `until`. */
void stream_report_damage(struct stream *stream, int64_t until);

/* Marks, once, that the stream vouches for nothing after `until`. */
void stream_mark_end(struct stream *stream, int64_t until);

/* Promises that no event before `promise`, or before the last one, will follow. */
void stream_end_run(struct stream *stream, int64_t promise);

/* Gives up on the current packet, or on one that could not be opened. */
void stream_count_damage(struct stream *stream);

/* The CPU in CHANNEL_CPU, or ID_UNKNOWN. */
int32_t stream_cpu_from_name(const char *name);
