#include "live/relay/preview.h"

#include "live/ctf/packet.h"

/* Clocks drift and replays run fast, so the frontier is probed if it goes untouched this long. */
#define FIRST_PATIENCE NS_PER_S
#define DOUBLING_LIMIT 6
/* The rate may have dropped, so only this share of what should be there is asked for. */
#define SAFE_SHARE 0.5
#define AVERAGE_WEIGHT 0.25
/* Guessing by that share stays about four rounds behind, and Nagle can double a round. */
#define ABREAST_ROUND_TRIPS 8

static void see(struct frontier *frontier, uint64_t cycles, int64_t now)
{
	const int64_t lead = (int64_t) cycles - now;

	frontier->lead = frontier->lead ? MAX(frontier->lead, lead) : lead;
}

static void touch(struct frontier *frontier, int64_t now)
{
	frontier->touched_at = now;
	frontier->prober = NULL;
}

static bool is_trusted(const struct frontier *frontier, int64_t now)
{
	return frontier->touched_at && now - frontier->touched_at < FIRST_PATIENCE
									    << frontier->probes;
}

static void drop_bytes(struct preview *self)
{
	g_clear_pointer(&self->bytes, g_byte_array_unref);
	self->taken = 0;
}

static void stop_probing(const struct preview *self, struct frontier *frontier)
{
	if (frontier->prober == self)
		frontier->prober = NULL;
}

void preview_clear(struct preview *self, struct frontier *frontier)
{
	drop_bytes(self);
	stop_probing(self, frontier);
	*self = (struct preview){ 0 };
}

static double lag_of(const struct preview *self, const struct frontier *frontier, int64_t now)
{
	return (double) now + (double) frontier->lead - (double) self->end;
}

bool preview_is_abreast(const struct preview *self, const struct frontier *frontier, int64_t now,
			int64_t round_trip)
{
	return is_trusted(frontier, now) &&
	       lag_of(self, frontier, now) < (double) (ABREAST_ROUND_TRIPS * round_trip);
}

size_t preview_guess(struct preview *self, struct frontier *frontier, int64_t now, size_t room)
{
	if (!self->in_file || !self->end)
		return 0;
	if (!frontier->prober && !is_trusted(frontier, now)) {
		frontier->prober = self;
		self->probed = 0;
	}

	const double backlog = lag_of(self, frontier, now) * self->size / MAX(self->duration, 1);
	double length = (backlog - (double) preview_length(self)) * SAFE_SHARE;

	if (frontier->prober == self)
		length = MAX(length, (double) self->probed * SAFE_SHARE);
	if (self->refused)
		length = MIN(length, ((double) self->refused - (double) preview_offset(self)) / 2);
	return length < self->size ? 0 : (size_t) MIN(length, (double) room);
}

void preview_take_data(struct preview *self, const struct viewer_request *request,
		       const struct viewer_reply *reply, int64_t now)
{
	if (reply->count != request->length) {
		self->refused = request->offset + request->length;
		self->refused_at = now;
		return;
	}
	if (self->bytes)
		g_byte_array_remove_range(self->bytes, 0, (guint) self->taken);
	else
		self->bytes = g_byte_array_new();
	self->taken = 0;
	g_byte_array_append(self->bytes, reply->data, (guint) reply->count);
}

unsigned preview_count(const struct preview *self, const struct trace *trace, unsigned limit)
{
	const size_t length = self->in_file ? preview_length(self) : 0;
	struct packet header;
	unsigned count = 0;

	for (uint64_t at = 0; count < limit && at < length; at += header.size, count++)
		if (!packet_parse(trace, self->bytes->data + self->taken + at, length - at,
				  &header) ||
		    (header.content_bits + 7) / 8 > length - at)
			break;
	return count;
}

void preview_take_packet(struct preview *self, struct relay_packet *packet)
{
	const struct viewer_index *index = &packet->index;
	const uint64_t size = index->packet_bits / 8;
	const bool is_another_file = index->offset != self->offset;

	if (is_another_file) {
		drop_bytes(self);
		self->refused = 0;
	}
	if (self->bytes)
		relay_packet_append(packet, self->bytes->data + self->taken,
				    MIN((index->content_bits + 7) / 8, preview_length(self)));
	if (size < preview_length(self))
		self->taken += size;
	else
		drop_bytes(self);
	self->offset = index->offset + size;
	self->probed += size;
	self->in_file = true;
}

static void average_in(double *average, uint64_t value)
{
	*average += ((double) value - *average) * (*average > 0 ? AVERAGE_WEIGHT : 1);
}

void preview_follow(struct preview *self, struct frontier *frontier,
		    const struct viewer_index *index, int64_t now)
{
	const uint64_t end = MAX(index->begin, index->end);

	self->end = (int64_t) end;
	average_in(&self->size, index->packet_bits / 8);
	average_in(&self->duration, end - index->begin);
	/* The file has grown since, so it was not at its end: the tracer had yet to get here. */
	if (self->refused && self->offset >= self->refused) {
		frontier->lead = MIN(frontier->lead, self->end - self->refused_at);
		frontier->probes += frontier->prober == self && frontier->probes < DOUBLING_LIMIT;
		self->refused = 0;
		touch(frontier, now);
	} else if (self->ran_dry) {
		touch(frontier, now);
	}
	self->ran_dry = false;
	see(frontier, end, now);
}

void preview_take_nothing(struct preview *self, struct frontier *frontier, uint64_t beacon,
			  int64_t now)
{
	self->in_file = false;
	self->ran_dry = true;
	stop_probing(self, frontier);
	if (!beacon)
		return;
	see(frontier, beacon, now);
	touch(frontier, now);
}
