#include "live/relay/relay_lane.h"

/* A packet after a longer gap is left closed until it is due, in case the next one belies it. */
#define SUSPECT_GAP (10 * NS_PER_S)

static bool matches_index(const struct relay_stream *self, const struct packet *header,
			  const struct viewer_index *index)
{
	return header->content_bits == index->content_bits &&
	       header->size == index->packet_bits / 8 &&
	       ABS(header->begin - relay_stream_time(self, index->begin)) <=
		       (int64_t) ORDER_TOLERANCE &&
	       (header->unfinished || ABS(header->end - relay_stream_time(self, index->end)) <=
					      (int64_t) ORDER_TOLERANCE);
}

static bool is_premature(const struct relay_stream *self, const struct packet *header)
{
	const struct stream *stream = &self->stream;

	return header->begin > self->link->merge->time && !stream->damaged && !stream->lane.aside &&
	       (!stream->packet.class || header->begin - stream->packet.end > SUSPECT_GAP);
}

static const struct packet *peek_next(const struct relay_stream *self, struct packet *header)
{
	const GList *second = self->packets.head->next;
	const struct relay_packet *next = second ? second->data : NULL;

	return next && !next->failed &&
			       packet_parse(self->stream.trace, next->bytes, next->length, header)
		       ? header
		       : NULL;
}

/*
 * Returns how far time may move towards a premature packet. A loss before that packet must be known
 * first. It is told in steps that double, so that a wild time blinds the CPU for one step at most.
 */
static int64_t approach(struct relay_stream *self, const struct packet *header)
{
	struct stream *stream = &self->stream;
	const int64_t now = self->link->merge->time;

	if (!now)
		return header->begin;
	if (self->gap_told_until > now)
		return MIN(self->gap_told_until, header->begin);

	const int64_t step = MAX(SUSPECT_GAP, now - stream->sound_until);
	const int64_t until = now + MIN(step, header->begin - now);

	stream_foretell_loss(stream, header, until);
	if (!stream->lane.run.count)
		return header->begin;
	self->gap_told_until = until;
	return now;
}

/* Each of these takes one step with the oldest packet. */

static enum lane_state open_packet(struct relay_stream *self, struct relay_packet *packet,
				   int64_t *promise)
{
	struct packet header, next;

	if (packet_unfetched(packet) && packet->length < PACKET_HEADER_LIMIT) {
		self->needs_more = true;
		return LANE_STARVED;
	}
	if (packet->failed ||
	    !packet_parse(self->stream.trace, packet->bytes, packet->length, &header) ||
	    !matches_index(self, &header, &packet->index)) {
		stream_count_damage(&self->stream);
	} else if (is_premature(self, &header)) {
		*promise = approach(self, &header);
		return LANE_MOVED;
	} else {
		stream_open_packet(&self->stream, &header, peek_next(self, &next));
	}
	packet->opened = true;
	return LANE_MOVED;
}

static enum lane_state decode_packet(struct relay_stream *self, struct relay_packet *packet)
{
	const size_t done = relay_stream_spent(self);
	const struct window window = { packet->bytes + done, packet->start + done,
				       packet->length - done };

	if (!stream_decode(&self->stream, &window))
		return LANE_MOVED;
	if (!packet_unfetched(packet)) {
		stream_count_damage(&self->stream);
		return LANE_MOVED;
	}
	self->needs_more = true;
	return LANE_STARVED;
}

static enum lane_state drop_packet(struct relay_stream *self, struct relay_packet *packet)
{
	if (self->asking_data && self->packets.length == 1) {
		packet->failed = true;
		return LANE_STARVED;
	}
	relay_stream_drop_oldest(self);
	return LANE_MOVED;
}

/* With no packet at hand. Damage lasts until the relay vouches for a later time. */
static enum lane_state await_packet(struct relay_stream *self, int64_t *promise)
{
	struct stream *stream = &self->stream;
	const int64_t horizon = relay_stream_horizon(self), now = self->link->merge->time;

	if (stream->damaged && horizon > stream->sound_until && self->horizon_is_beacon)
		stream_report_damage(stream, horizon);
	else if (self->ended && stream->sound_until)
		stream_report_damage(stream, CLAMP(horizon, stream->sound_until,
						   stream->sound_until + SUSPECT_GAP));
	if (stream->lane.run.count)
		return LANE_MOVED;
	/* The last time of a stream counts, even if it ends before the merge gets to ask. */
	if (!stream->damaged && horizon > MAX(now, *promise)) {
		*promise = horizon;
		return LANE_MOVED;
	}
	if (!self->ended)
		return LANE_STARVED;
	if (self->withheld && now) {
		stream_add_loss(stream, LOSS_CLOSED, 0, now, now + self->trace->domain->period);
		self->withheld = false;
	}
	stream_mark_end(stream, horizon);
	return stream->lane.run.count ? LANE_MOVED : LANE_FINISHED;
}

/*
 * The merge would move them to the present, where an old wake-up begins a wait that never was.
 * False if there were none.
 */
static bool drop_stale_events(struct run *run, int64_t before)
{
	const struct event *end = run->events + run->count;
	const uint64_t unused = run->unused;

	if (!run->count || run->events->time >= before)
		return false;
	run->count = 0;
	for (const struct event *event = run->events; event < end; event++) {
		const struct event_traits *traits = &event_traits[event->kind];
		const bool stale = event->time < before;

		if (stale && traits->domain != DOMAIN_NONE && !traits->lasting)
			run->unused += event_is_counted(event);
		else if (!stale || event->kind != EVENT_SKIPPED)
			run->events[run->count++] = *event;
	}
	return run->unused != unused;
}

enum lane_state relay_lane_refill(struct lane *lane)
{
	struct relay_stream *self = (struct relay_stream *) lane;
	struct relay_packet *packet = g_queue_peek_head(&self->packets);
	const struct relay_trace *trace = self->trace;
	enum lane_state state = LANE_STARVED;
	int64_t promise = lane->head->time;

	stream_begin_run(&self->stream);
	if (!self->stream.sound_until)
		self->stream.sound_until = self->link->merge->time;
	if (!packet)
		state = await_packet(self, &promise);
	else if (self->stream.in_packet)
		state = decode_packet(self, packet);
	else if (packet->opened)
		state = drop_packet(self, packet);
	else if (trace->whole && !trace->asking)
		state = open_packet(self, packet, &promise);
	if (drop_stale_events(&lane->run, self->rejoined_at) && self->unmissed) {
		stream_add_loss(&self->stream, LOSS_STALL, 0, 0, self->rejoined_at);
		self->unmissed = false;
	}
	stream_end_run(&self->stream, promise);
	return state;
}
