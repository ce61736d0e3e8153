#include "live/relay/scout.h"

#include "live/relay/placing.h"

/* A backlog that is read in less time than this is not worth measuring. */
#define PATIENCE (2 * NS_PER_S)
/* And it takes this many more round trips to come abreast of a distant relay. */
#define PATIENCE_ROUND_TRIPS 32
/* Nothing is delivered meanwhile. What has been seen by then is a lower bound. */
#define AHEAD_LIMIT (2 * NS_PER_S)

static bool has_backlog(const GPtrArray *streams)
{
	for (guint i = 0; i < streams->len; i++) {
		const struct relay_stream *stream = streams->pdata[i];

		if (!relay_stream_is_abreast(stream) && !relay_stream_is_aside(stream))
			return true;
	}
	return false;
}

static int64_t survey(struct scout *scout, int64_t now, const GPtrArray *streams)
{
	struct relay_stream *busy = NULL;
	int64_t newest = 0;

	for (guint i = 0; i < streams->len; i++) {
		struct relay_stream *stream = streams->pdata[i];
		const int64_t horizon = relay_stream_horizon(stream);

		if (!horizon || stream->stalled || stream->trace->replaced ||
		    relay_stream_is_aside(stream))
			continue;
		if (!stream->drained)
			busy = stream;
		else if (stream->horizon_is_beacon)
			newest = MAX(newest, horizon);
	}
	scout->done = newest;
	if (!newest && busy && placing_can_return(streams)) {
		busy->cursor = CURSOR_AHEAD;
		*scout = (struct scout){ now, .ahead = true };
	}
	return newest;
}

static int64_t follow(struct scout *scout, int64_t now, const GPtrArray *streams)
{
	for (guint i = 0; i < streams->len; i++) {
		struct relay_stream *stream = streams->pdata[i];

		if (stream->cursor != CURSOR_AHEAD ||
		    (!stream->drained && now - scout->since <= AHEAD_LIMIT))
			continue;
		scout->done = true;
		/* A new connection would not bring it back, and might cost all the others too. */
		if (stream->hung_up || stream->trace->domain->closed) {
			scout->ahead = false;
			placing_abandon(stream);
		}
		return relay_stream_newest(stream);
	}
	return 0;
}

int64_t scout_look(struct scout *scout, const struct viewing_link *link, const GPtrArray *streams)
{
	if (scout->done)
		return 0;
	if (scout->ahead)
		return follow(scout, link->now, streams);
	if (!scout->since || link->skipped_at > scout->since)
		scout->since = link->now;
	scout->done = !has_backlog(streams);
	if (scout->done ||
	    link->now - scout->since < PATIENCE + PATIENCE_ROUND_TRIPS * link->round_trip)
		return 0;
	return survey(scout, link->now, streams);
}
