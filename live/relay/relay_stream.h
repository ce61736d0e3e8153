/* A live stream: the packets that it holds, and what it has asked of the relay. */
#pragma once

#include "live/ctf/stream.h"
#include "live/relay/preview.h"
#include "live/relay/relay_packet.h"
#include "live/relay/relay_trace.h"

/* A live timer's period is cut into this many steps, and the relay is only polled on a step. */
#define STEPS_PER_PERIOD 8
#define QUEUED_PACKET_LIMIT 256
/* Beacons and packets race a little. A time that is further out of order than this is wrong. */
#define ORDER_TOLERANCE ((uint64_t) NS_PER_S)

/* What a session shares with its streams. Wall times are monotonic, in ns. */
struct viewing_link {
	void (*send)(void *context, const struct viewer_request *request);
	void *context;
	const struct merge *merge;
	int64_t now;
	int64_t last_packet_at; /* of any stream */
	int64_t round_trip;	/* to a distant relay; 0 for a near one */
	struct frontier frontier;
	size_t read_ahead;     /* bytes for each stream, and the most in one request */
	bool lanes_changed;    /* the merge must be given its lanes again */
	uint64_t first_heard;  /* in cycles: where the first stream to say so began; or 0 */
	int64_t skipped_at;    /* when a stream last passed over a packet to find its place */
	uint64_t longest_skip; /* in packets, of any stream */
};

/* The relay has one cursor for each stream. It only moves forwards, one index at a time. */
enum cursor {
	CURSOR_IN_PLACE,
	CURSOR_GONE,   /* with the connection; the stream is yet to be announced again */
	CURSOR_BEHIND, /* passing over what was read before the cut */
	CURSOR_AHEAD,  /* looking for the newest packet; only a new connection brings it back */
};

struct relay_stream {
	struct stream stream;
	struct viewing_link *link;
	struct relay_trace *trace;
	uint64_t id;
	char *name;

	GQueue packets;	 /* struct relay_packet; only the newest may lack bytes that are to come */
	size_t buffered; /* bytes in them */
	struct preview preview;
	unsigned asking_index;
	bool asking_data; /* of its newest packet. A read for the preview goes after that */
	bool needs_more;  /* the decoder needs more than the read-ahead */
	bool drained;	  /* the relay had no further packet when last asked */
	bool hung_up;	  /* the relay has said so once */
	bool ended;
	bool withheld; /* it ended short of its last packets, which is yet to be reported */
	int64_t due;
	unsigned misses;	 /* polls since it last moved */
	unsigned locked_periods; /* for which its phase is taken as known */
	unsigned errors;	 /* in a row */

	/* In cycles: the newest time that the relay gave, the one before, and the last, newest or
	 * not. */
	uint64_t horizon, prior_horizon, last_seen;
	bool horizon_is_beacon;
	unsigned regressions; /* times in a row that went back */
	int64_t moved_at;     /* wall time */
	bool had_packet;
	int64_t gap_told_until; /* trace time: a loss before the oldest packet is reported so far */

	enum cursor cursor;
	bool joined_at_newest;
	struct viewer_index place; /* of the last packet taken; or only the `end` of older ones */
	uint64_t skippable;	   /* packets that are sure to come before it */
	uint64_t sighted;	   /* cycles: the newest time seen while ahead */

	bool stalled;	     /* left out of the merge */
	int64_t rejoined_at; /* trace time: what it has from before that is stale */
	bool unmissed;	     /* no loss has stood in for that */
};

struct relay_stream *relay_stream_new(struct viewing_link *link, struct relay_trace *trace,
				      const struct viewer_stream *announcement,
				      enum lane_state (*refill)(struct lane *lane));
void relay_stream_free(struct relay_stream *self);

void relay_stream_ask_index(struct relay_stream *self);
/* Of the relay's present file: for the preview, or for the packet of the last index. */
void relay_stream_ask_bytes(struct relay_stream *self, uint64_t offset, uint64_t length);
void relay_stream_ask_data(struct relay_stream *self, uint64_t offset, uint64_t length);
/* What it lacks of its newest packet can no longer be had. */
void relay_stream_abandon_fetch(const struct relay_stream *self);

/* Ends a stall. What the merge has passed meanwhile will be counted, but not delivered. */
void relay_stream_rejoin(struct relay_stream *self);

/* Whether it holds as much as it may. */
bool relay_stream_is_full(const struct relay_stream *self);

/* Whether it has more to give than it is allowed to hold, or all it ever will. */
bool relay_stream_is_backed_up(const struct relay_stream *self);

/* Whether it has had all that the relay has, or as nearly as the distance allows. */
bool relay_stream_is_abreast(const struct relay_stream *self);

/* Whether nothing more will come of it, and no reply is owed to it. */
bool relay_stream_is_done(const struct relay_stream *self);

/* Bytes at the start of the oldest packet's buffer that have been decoded. */
size_t relay_stream_spent(const struct relay_stream *self);
void relay_stream_drop_oldest(struct relay_stream *self);

/* In ns since the epoch. 0 if it is out of range, or the clock is not known yet. */
int64_t relay_stream_time(const struct relay_stream *self, uint64_t cycles);

/* The time up to which the relay has vouched for it, or 0. */
int64_t relay_stream_horizon(const struct relay_stream *self);

/* The newest time that it is known to have on the relay, or 0. */
int64_t relay_stream_newest(const struct relay_stream *self);

/* These two judge by what it has had and not yet decoded. The rate is in bytes for each ns. */
bool relay_stream_may_have_past(const struct relay_stream *self);
double relay_stream_rate(const struct relay_stream *self, int64_t timer);

/* NULL if it holds none. */
static inline struct relay_packet *relay_stream_newest_packet(const struct relay_stream *self)
{
	return self->packets.tail ? self->packets.tail->data : NULL;
}

/* Whether it is the inventory, as far as the metadata has shown. */
static inline bool relay_stream_is_aside(const struct relay_stream *self)
{
	return stream_is_inventory(&self->stream);
}

/* The step that is `steps` after the one nearest to `now`. */
static inline int64_t steps_from(int64_t now, int64_t period, int64_t steps)
{
	const int64_t step = period / STEPS_PER_PERIOD;

	return ((now + step / 2) / step + steps) * step;
}
