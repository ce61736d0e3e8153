/* A live stream: asks the relay for its packets a little ahead of the merge, and decodes them. */
#pragma once

#include "live/ctf/stream.h"
#include "live/relay/viewer/protocol.h"

/* A live timer's period is cut into this many steps, and the relay is only polled on a step. */
#define STEPS_PER_PERIOD 8

/* What a session shares with its streams. Wall times are monotonic, in ns. */
struct viewing_link {
	void (*send)(void *context, const struct viewer_request *request);
	void *context;
	const struct merge *merge;
	int64_t now;
	int64_t last_packet_at; /* of any stream */
	size_t read_ahead;	/* bytes for each stream, and the most in one request */
	bool lanes_changed;	/* the merge must be given its lanes again */
};

/* One of the relay's sessions. */
struct relay_domain {
	uint64_t id;
	int64_t period; /* its live timer, within bounds */
	bool attached, closed;
	bool asking;
	bool announced;	 /* the relay has said that there are new streams */
	unsigned errors; /* in a row, when asked for them */
	int64_t due;
	size_t open_streams;
};

struct relay_trace {
	uint64_t id;
	struct relay_domain *domain;
	struct trace *trace;
	uint64_t metadata_id;
	bool has_metadata;
	bool asking;
	bool whole;		/* the metadata so far does not stop short */
	bool gone;		/* the relay has dropped its metadata */
	int64_t due;		/* for asking again, while no stream's index would tell */
	int64_t overdue;	/* when packets have waited too long for metadata; or 0 */
	GHashTable *stream_ids; /* of those that have ended, too */
	size_t stream_count;
	bool replaced; /* by a later kernel trace: no more of it is read */
	bool described;
	event_set described_kinds;
	bool described_repeats;
};

struct relay_stream {
	struct stream stream;
	struct viewing_link *link;
	struct relay_trace *trace;
	uint64_t id;
	char *name;

	GQueue packets;
	size_t buffered; /* bytes in them */
	bool asking_index, asking_data;
	bool needs_more; /* the decoder needs more than the read-ahead */
	bool drained;	 /* the relay had no further packet when last asked */
	bool ended;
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
	bool stalled;	     /* left out of the merge */
	int64_t rejoined_at; /* trace time: what it has from before that is stale */
};

struct relay_stream *relay_stream_new(struct viewing_link *link, struct relay_trace *trace,
				      const struct viewer_stream *announcement);
void relay_stream_free(struct relay_stream *self);

/* Sends what is due. Returns when to call again if no reply or merging comes first, or INT64_MAX.
 */
int64_t relay_stream_pump(struct relay_stream *self);

void relay_stream_take_index(struct relay_stream *self, const struct viewer_reply *reply);
void relay_stream_take_data(struct relay_stream *self, const struct viewer_request *request,
			    const struct viewer_reply *reply);

/* Ends a stall. What the merge has passed meanwhile will be counted, but not delivered. */
void relay_stream_rejoin(struct relay_stream *self);

/* Whether it has more to give than it is allowed to hold, or all it ever will. */
bool relay_stream_is_backed_up(const struct relay_stream *self);

/* Whether nothing more will come of it, and no reply is owed to it. */
bool relay_stream_is_done(const struct relay_stream *self);

/* The time up to which the relay has vouched for it, or 0. */
int64_t relay_stream_horizon(const struct relay_stream *self);

/* The step that is `steps` after the one nearest to `now`. */
static inline int64_t steps_from(int64_t now, int64_t period, int64_t steps)
{
	const int64_t step = period / STEPS_PER_PERIOD;

	return ((now + step / 2) / step + steps) * step;
}
