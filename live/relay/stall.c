#include "live/relay/stall.h"

#define SHORTEST_LIMIT (3 * NS_PER_S)
#define LIMIT_IN_TIMERS 5
/* For the inventory, which is waited for only so that its events keep their times. */
#define SHORTEST_ASIDE_LIMIT (300 * NS_PER_MS)
#define ASIDE_LIMIT_IN_TIMERS 2
/* With more streams out than this, the loss is reported for every CPU at once. */
#define LOSS_LIMIT (BATCH_SIZE / 2)

void stall_watch_clear(struct stall_watch *watch)
{
	g_clear_pointer(&watch->losses, g_array_unref);
}

int64_t stall_watch_limit(const struct stall_watch *watch)
{
	return MAX(SHORTEST_LIMIT, LIMIT_IN_TIMERS * watch->timer);
}

static bool is_silent(const struct relay_stream *stream, int64_t since)
{
	return stream->moved_at <= since && !stream->ended && !stream->packets.length;
}

/* Whether its trace is wholly out while a later domain of its kind goes on. */
static bool is_superseded(const struct relay_stream *stream, const GPtrArray *streams)
{
	bool replaced = false;

	for (guint i = 0; i < streams->len; i++) {
		const struct relay_stream *other = streams->pdata[i];

		if (other->stalled || relay_stream_is_aside(other))
			continue;
		if (other->trace == stream->trace)
			return false;
		replaced |= other->trace->whole &&
			    other->trace->domain->id > stream->trace->domain->id &&
			    other->stream.trace->info.user_space ==
				    stream->stream.trace->info.user_space;
	}
	return replaced;
}

static void list_losses(struct stall_watch *watch, const GPtrArray *streams)
{
	if (!watch->losses)
		watch->losses = g_array_new(FALSE, TRUE, sizeof(struct event));
	g_array_set_size(watch->losses, 0);
	for (guint i = 0; i < streams->len; i++) {
		const struct relay_stream *stream = streams->pdata[i];

		if (!stream->stalled || !stream->had_packet || relay_stream_is_aside(stream) ||
		    is_superseded(stream, streams))
			continue;

		const bool user_space = stream->stream.trace->info.user_space;
		const guint count = watch->losses->len;
		const bool overflow = count >= LOSS_LIMIT;
		const guint index = overflow ? LOSS_LIMIT - 1U - user_space : count;

		g_array_set_size(watch->losses, count + !overflow);

		struct event *loss = &g_array_index(watch->losses, struct event, index);

		loss->kind = EVENT_LOSS;
		loss->cpu = overflow ? ID_UNKNOWN : stream->stream.cpu;
		loss->loss.cause = LOSS_STALL;
		loss->loss.user_space = user_space;
	}
}

/* The newest time of the streams that lead, and that have moved since then. */
static int64_t time_reached(const GPtrArray *streams, int64_t since)
{
	int64_t reached = 0;

	for (guint i = 0; i < streams->len; i++)
		if (!is_silent(streams->pdata[i], since) &&
		    !relay_stream_is_aside(streams->pdata[i]))
			reached = MAX(reached, relay_stream_horizon(streams->pdata[i]));
	return reached;
}

/* All at once, or each CPU of a dead domain would take its turn at holding up the merge. */
static void leave_out_silent_streams(struct viewing_link *link, const GPtrArray *streams,
				     int64_t since)
{
	const int64_t reached = time_reached(streams, since);

	for (guint i = 0; i < streams->len; i++) {
		struct relay_stream *stream = streams->pdata[i];

		if (!stream->stalled && is_silent(stream, since) &&
		    !stream->stream.lane.run.count && stream->stream.lane.head->time < reached)
			link->lanes_changed = stream->stalled = true;
	}
}

/* The inventory is left out as soon as it is late, with no loss, until it has something to say. */
static void watch_inventory(const struct stall_watch *watch, struct viewing_link *link,
			    struct relay_stream *stream, const GPtrArray *streams)
{
	const int64_t limit = MAX(SHORTEST_ASIDE_LIMIT, ASIDE_LIMIT_IN_TIMERS * watch->timer);
	const int64_t horizon = relay_stream_horizon(stream);
	const bool has_more = stream->packets.length || stream->ended;

	if (stream->stalled) {
		if (has_more || (horizon && horizon > link->merge->time))
			relay_stream_rejoin(stream);
	} else if (stream->drained && !has_more && !stream->stream.lane.run.count) {
		const int64_t behind = time_reached(streams, 0) - horizon;

		if (behind > limit || (behind > 0 && link->now - stream->moved_at > limit))
			link->lanes_changed = stream->stalled = true;
	}
}

void stall_watch_update(struct stall_watch *watch, struct viewing_link *link,
			const GPtrArray *streams)
{
	const int64_t limit = stall_watch_limit(watch);
	bool busy = false;

	for (guint i = 0; i < streams->len; i++) {
		struct relay_stream *stream = streams->pdata[i];

		if (relay_stream_is_aside(stream)) {
			watch_inventory(watch, link, stream, streams);
			continue;
		}
		busy = busy || stream->moved_at > watch->last_busy ||
		       relay_stream_is_backed_up(stream);
		if (stream->stalled && !is_silent(stream, link->now - limit))
			relay_stream_rejoin(stream);
	}
	/* When every stream was silent, as on a frozen host, none was holding up the others. */
	if (link->merge->time != watch->merge_time || link->now - watch->last_busy > limit / 2)
		watch->held_since = link->now;
	watch->merge_time = link->merge->time;
	if (busy)
		watch->last_busy = link->now;
	if (busy && link->now - watch->held_since >= limit)
		leave_out_silent_streams(link, streams, link->now - limit);
	if (link->lanes_changed)
		list_losses(watch, streams);
}

enum merge_status stall_watch_merge(const struct stall_watch *watch, struct merge *merge)
{
	const int64_t start = merge->time;
	const size_t count = watch->losses && start ? watch->losses->len : 0;

	if (count)
		memcpy(merge->events, watch->losses->data, count * sizeof(struct event));
	merge->count = count;

	const enum merge_status status = merge_run(merge);

	for (size_t i = 0; i < count; i++) {
		merge->events[i].time = start;
		merge->events[i].loss.until = merge->time;
	}
	if (merge->count == count && merge->time == start)
		merge->count = 0;
	return status;
}
