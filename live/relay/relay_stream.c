#include "live/relay/relay_stream.h"

int64_t relay_stream_time(const struct relay_stream *self, uint64_t cycles)
{
	const struct trace *trace = self->stream.trace;
	int64_t time;

	return trace->metadata.has_clock && packet_time(trace, cycles, &time) ? time : 0;
}

void relay_stream_drop_oldest(struct relay_stream *self)
{
	struct relay_packet *packet = g_queue_pop_head(&self->packets);

	self->buffered -= packet->length;
	relay_packet_free(packet);
}

int64_t relay_stream_horizon(const struct relay_stream *self)
{
	return self->horizon ? relay_stream_time(self, self->horizon) : 0;
}

int64_t relay_stream_newest(const struct relay_stream *self)
{
	return self->sighted > self->horizon ? relay_stream_time(self, self->sighted)
					     : relay_stream_horizon(self);
}

bool relay_stream_may_have_past(const struct relay_stream *self)
{
	const struct relay_packet *first = self->packets.head ? self->packets.head->data : NULL;

	return !first || first->index.offset;
}

double relay_stream_rate(const struct relay_stream *self, int64_t timer)
{
	double bytes = 0;

	if (!self->packets.head)
		return 0;
	for (const GList *link = self->packets.head; link; link = link->next)
		bytes +=
			(double) ((const struct relay_packet *) link->data)->index.content_bits / 8;

	const struct relay_packet *first = self->packets.head->data;

	return bytes / MAX((double) self->horizon - (double) first->index.begin, (double) timer);
}

size_t relay_stream_spent(const struct relay_stream *self)
{
	const struct relay_packet *oldest = self->packets.head ? self->packets.head->data : NULL;

	return oldest && self->stream.in_packet
		       ? decoder_offset(&self->stream.decoder) - oldest->start
		       : 0;
}

bool relay_stream_is_full(const struct relay_stream *self)
{
	/* A stream that is drained lacks nothing, so its packets need not be brought into the
	 * cache. */
	if (!self->drained && packet_unfetched(relay_stream_newest_packet(self)))
		return !self->needs_more &&
		       self->buffered - relay_stream_spent(self) >= self->link->read_ahead;
	return self->packets.length >= QUEUED_PACKET_LIMIT;
}

bool relay_stream_is_backed_up(const struct relay_stream *self)
{
	return relay_stream_is_full(self) || (self->ended && !self->stream.lane.finished);
}

bool relay_stream_is_abreast(const struct relay_stream *self)
{
	return self->drained || (self->link->round_trip &&
				 preview_is_abreast(&self->preview, &self->link->frontier,
						    self->link->now, self->link->round_trip));
}

bool relay_stream_is_done(const struct relay_stream *self)
{
	return (self->stream.lane.finished || self->trace->replaced) && !self->asking_index &&
	       !self->asking_data;
}

void relay_stream_rejoin(struct relay_stream *self)
{
	self->stalled = false;
	self->unmissed = !self->stream.packet.class;
	self->link->lanes_changed = true;
	/* No loss has stood in for a program's first calls, so they are kept, as a late domain's
	 * are. */
	if (self->stream.packet.class || !self->stream.trace->info.user_space)
		self->rejoined_at = self->link->merge->time;
}

void relay_stream_ask_index(struct relay_stream *self)
{
	self->asking_index++;
	self->link->send(self->link->context,
			 &(struct viewer_request){ VIEWER_NEXT_INDEX, self->id, .owner = self });
}

void relay_stream_ask_bytes(struct relay_stream *self, uint64_t offset, uint64_t length)
{
	const struct viewer_request request = { VIEWER_GET_PACKET, self->id, offset,
						(uint32_t) length, .owner = self };

	self->link->send(self->link->context, &request);
}

void relay_stream_ask_data(struct relay_stream *self, uint64_t offset, uint64_t length)
{
	self->asking_data = true;
	relay_stream_ask_bytes(self, offset, length);
}

void relay_stream_abandon_fetch(const struct relay_stream *self)
{
	if (packet_unfetched(relay_stream_newest_packet(self)))
		relay_stream_newest_packet(self)->failed = true;
}

struct relay_stream *relay_stream_new(struct viewing_link *link, struct relay_trace *trace,
				      const struct viewer_stream *announcement,
				      enum lane_state (*refill)(struct lane *lane))
{
	struct relay_stream *self = g_new0(struct relay_stream, 1);

	stream_init(&self->stream, trace->trace, announcement->name, refill);
	self->stream.joined_late = true;
	self->link = link;
	self->trace = trace;
	self->id = announcement->id;
	self->name = g_strdup(announcement->name);
	self->joined_at_newest = !trace->domain->attached && !trace->domain->from_start;
	self->misses = 1;
	self->moved_at = link->now;
	return self;
}

void relay_stream_free(struct relay_stream *self)
{
	g_queue_clear_full(&self->packets, relay_packet_free);
	preview_clear(&self->preview, &self->link->frontier);
	stream_clear(&self->stream);
	g_free(self->name);
	g_free(self);
}
