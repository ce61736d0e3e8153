#include "live/relay/rewind.h"

#include "live/relay/placing.h"

/* It goes back as far as this many bytes last at the present rate, within these bounds. */
#define BYTE_BUDGET ((double) (256 << 20))
#define SHORTEST_PAST (10 * NS_PER_S)
#define LONGEST_PAST (600 * NS_PER_S)
/* For reaching the first event, and for reaching the present. */
#define SKIP_TIME_LIMIT (4 * NS_PER_S)
#define READ_TIME_LIMIT (15 * NS_PER_S)

static bool have_all_spoken(const GPtrArray *streams)
{
	for (guint i = 0; i < streams->len; i++) {
		const struct relay_stream *stream = streams->pdata[i];

		if (!stream->ended && !relay_stream_is_aside(stream) &&
		    !relay_stream_horizon(stream))
			return false;
	}
	return true;
}

static void choose_start(struct rewind *rewind, const GPtrArray *streams, int64_t timer)
{
	const struct relay_stream *newest = NULL;
	bool has_past = false;
	double rate = 0;

	for (guint i = 0; i < streams->len; i++) {
		const struct relay_stream *stream = streams->pdata[i];

		if (relay_stream_is_aside(stream) || stream->trace->replaced ||
		    !relay_stream_horizon(stream))
			continue;
		if (!newest || relay_stream_horizon(stream) > relay_stream_horizon(newest))
			newest = stream;
		has_past |= relay_stream_may_have_past(stream);
		rate += relay_stream_rate(stream, timer);
	}
	*rewind = (struct rewind){ .start = START_NEWEST };
	if (!has_past || !placing_can_return(streams))
		return;

	const uint64_t past = (uint64_t) CLAMP(BYTE_BUDGET / MAX(rate, 1e-9),
					       (double) SHORTEST_PAST, (double) LONGEST_PAST);

	*rewind = (struct rewind){ START_OLDEST, newest->horizon - MIN(past, newest->horizon),
				   .until = relay_stream_horizon(newest) };
}

void rewind_look(struct rewind *rewind, const struct viewing_link *link, const GPtrArray *streams,
		 int64_t timer)
{
	if (!rewind->since)
		rewind->since = link->now;
	if (have_all_spoken(streams) || link->now - rewind->since > 2 * timer)
		choose_start(rewind, streams, timer);
}

bool rewind_is_overdue(struct rewind *rewind, const struct viewing_link *link)
{
	if (link->merge->time >= rewind->until)
		return false;
	if (!rewind->since)
		rewind->since = link->now;
	return link->merge->time ? link->now - rewind->since > READ_TIME_LIMIT
				 : link->skipped_at - rewind->since > SKIP_TIME_LIMIT;
}
