#include "live/relay/fetching.h"

#include "live/relay/placing.h"

#define LOCKED_PERIODS 15
#define IDLE_PERIODS 10

/* Asks for the entries of the packets that have been previewed, and for the one after them. */
static void move_on(struct relay_stream *self, uint64_t asked)
{
	struct viewing_link *link = self->link;
	struct preview *preview = &self->preview;
	const size_t held =
		self->buffered - relay_stream_spent(self) + preview_length(preview) + asked;
	const unsigned places =
		QUEUED_PACKET_LIMIT - MIN(self->packets.length + 1, QUEUED_PACKET_LIMIT);
	const unsigned previewed = preview_count(preview, self->stream.trace, places);
	const size_t guess = link->round_trip && held < link->read_ahead && previewed < places
				     ? preview_guess(preview, &link->frontier, link->now,
						     link->read_ahead - held)
				     : 0;

	if (guess)
		relay_stream_ask_bytes(self, preview_offset(preview), guess);
	for (unsigned i = 0; i <= previewed; i++)
		relay_stream_ask_index(self);
}

int64_t fetching_pump(struct relay_stream *self)
{
	const struct relay_trace *trace = self->trace;

	if (self->ended || self->asking_data || self->cursor == CURSOR_GONE || trace->replaced ||
	    trace->domain->detaching || trace->sent.length < trace->taken.length)
		return INT64_MAX;
	if (self->cursor != CURSOR_IN_PLACE)
		return placing_pump(self);
	if (self->asking_index)
		return INT64_MAX;
	if (self->link->now < self->due)
		return self->due;
	if (relay_stream_is_full(self) && !self->hung_up)
		return INT64_MAX;

	const struct relay_packet *packet = relay_stream_newest_packet(self);
	const uint64_t rest = packet_unfetched(packet);

	if (rest)
		relay_stream_ask_data(self, packet->index.offset + packet_fetched(packet),
				      MIN(rest, self->link->read_ahead));
	/* The next index moves the relay on, perhaps to another file: it goes after the last bytes.
	 */
	if (rest <= self->link->read_ahead)
		move_on(self, rest);
	return INT64_MAX;
}

/* The last time that the relay gave was too far ahead. Nothing that came of it may stand. */
static void retract_horizon(struct relay_stream *self)
{
	struct relay_packet *packet = relay_stream_newest_packet(self);

	if (packet && !packet->opened && !self->horizon_is_beacon)
		packet->failed = true;
	if (!self->stream.lane.run.count)
		stream_end_run(&self->stream, 0);
	self->stream.sound_until = MIN(self->stream.sound_until, self->link->merge->time);
	self->horizon = self->prior_horizon;
	self->link->lanes_changed = true;
}

/* Takes the end of a packet, or a beacon. False if that time cannot be right. */
static bool take_time(struct relay_stream *self, uint64_t cycles, bool is_beacon)
{
	const bool repeated = cycles == self->last_seen;

	self->last_seen = cycles;
	if (cycles >= TIME_LIMIT)
		return false;
	if (cycles + ORDER_TOLERANCE < self->horizon) {
		if (cycles + ORDER_TOLERANCE < self->prior_horizon ||
		    relay_stream_time(self, cycles + ORDER_TOLERANCE) < self->link->merge->time) {
			self->regressions += !repeated;
			return false;
		}
		retract_horizon(self);
	}
	self->regressions = 0;
	if (is_beacon && cycles <= self->horizon)
		return true;
	self->prior_horizon = self->horizon;
	self->horizon = MAX(self->horizon, cycles);
	self->horizon_is_beacon = is_beacon;
	self->moved_at = self->link->now;
	if (self->misses > 1)
		self->locked_periods = self->misses <= STEPS_PER_PERIOD ? LOCKED_PERIODS : 0;
	self->misses = 0;
	return true;
}

/* If the relay's ring overtook a preview, entries come that there was no time to fetch. */
static void forget_unfetched(struct relay_stream *self)
{
	const struct relay_packet *packet = relay_stream_newest_packet(self);

	if (packet_unfetched(packet) && !packet->length)
		relay_packet_free(g_queue_pop_tail(&self->packets));
	else
		relay_stream_abandon_fetch(self);
}

static void queue_packet(struct relay_stream *self, const struct viewer_index *index)
{
	struct relay_packet *packet = g_new(struct relay_packet, 1);
	const uint64_t end = index->end ? index->end : index->begin;

	*packet = (struct relay_packet){ .index = *index };
	preview_take_packet(&self->preview, packet);
	packet->failed = !index->content_bits || index->content_bits > index->packet_bits ||
			 index->packet_bits / 8 > PACKET_SIZE_LIMIT || index->begin > end ||
			 !take_time(self, end, false);
	self->had_packet = true;
	if (packet->failed) {
		relay_stream_abandon_fetch(self);
	} else {
		forget_unfetched(self);
		self->place = *index;
		if (!relay_stream_is_aside(self))
			preview_follow(&self->preview, &self->link->frontier, index,
				       self->link->now);
	}
	/* A bad packet does not end a stall, whose loss covers it. */
	if (packet->failed && self->stalled) {
		relay_packet_free(packet);
		return;
	}
	self->buffered += packet->length;
	g_queue_push_tail(&self->packets, packet);
}

static void take_no_packet(struct relay_stream *self, const struct viewer_reply *reply)
{
	const bool has_time =
		reply->status == INDEX_BEACON && take_time(self, reply->index.end, true);

	/* After such an answer the relay may have no file open, and a read would crash it. */
	if (self->cursor == CURSOR_IN_PLACE)
		relay_stream_abandon_fetch(self);
	preview_take_nothing(&self->preview, &self->link->frontier,
			     has_time && !relay_stream_is_aside(self) ? reply->index.end : 0,
			     self->link->now);
}

/*
 * The tracer sends something once in each period. Looking a step early locks the polls on to its
 * phase, at the price of one in vain. An idle stream that is locked on pays that only now and then.
 */
static int64_t steps_to_wait(struct relay_stream *self)
{
	const unsigned misses = self->misses++;

	if (misses)
		return misses < STEPS_PER_PERIOD ? 1 : STEPS_PER_PERIOD / 2;
	if (!self->horizon_is_beacon || !self->locked_periods)
		return STEPS_PER_PERIOD - 1;
	self->locked_periods--;
	return STEPS_PER_PERIOD;
}

/* A session that sends only beacons has nothing urgent: all such are polled in one round. */
static int64_t next_poll(struct relay_stream *self)
{
	const struct viewing_link *link = self->link;
	const int64_t period = self->trace->domain->period;
	const int64_t steps = steps_to_wait(self);

	if (self->horizon_is_beacon && link->now - link->last_packet_at > IDLE_PERIODS * period)
		return (link->now / period + 1) * period;
	return steps_from(link->now, period, steps);
}

/*
 * A relay that has sent all of a stream hangs up and forgets it. One that has closed the stream's
 * files with packets unread, as when a program with buffers of its own exits, hangs up every time.
 */
static void take_second_answer(struct relay_stream *self, const struct viewer_reply *reply)
{
	self->ended = true;
	self->withheld = reply->status == INDEX_HANG_UP;
}

static void take_next_index(struct relay_stream *self, const struct viewer_reply *reply)
{
	self->drained = reply->status != VIEWER_OK;
	if (reply->status == VIEWER_OK)
		queue_packet(self, &reply->index);
	else
		take_no_packet(self, reply);
	if (!self->link->first_heard && self->horizon)
		self->link->first_heard =
			self->horizon_is_beacon ? self->horizon : self->place.begin;
	self->stream.begun |= reply->status == INDEX_BEACON && !self->had_packet;
	self->hung_up = reply->status == INDEX_HANG_UP;
	if (reply->status <= INDEX_HANG_UP || reply->status == INDEX_BEACON)
		self->errors = 0;
	else
		self->errors++;
	if (reply->status == VIEWER_OK && !relay_stream_is_aside(self))
		self->link->last_packet_at = self->link->now;
	self->due = self->drained && !self->hung_up ? next_poll(self) : 0;
}

void fetching_take_index(struct relay_stream *self, const struct viewer_reply *reply)
{
	self->asking_index--;
	if (self->ended || placing_take_index(self, reply))
		return;
	if (self->hung_up)
		take_second_answer(self, reply);
	else
		take_next_index(self, reply);
}

void fetching_take_data(struct relay_stream *self, const struct viewer_request *request,
			const struct viewer_reply *reply)
{
	struct relay_packet *packet = relay_stream_newest_packet(self);

	if (!self->asking_data) {
		preview_take_data(&self->preview, request, reply, self->link->now);
		return;
	}
	self->asking_data = false;
	if (self->cursor == CURSOR_BEHIND) {
		placing_take_header(self, reply);
		return;
	}
	self->needs_more = false;
	if (reply->count != request->length) {
		packet->failed = true;
		return;
	}
	if (packet->opened) {
		const size_t done = relay_stream_spent(self);

		relay_packet_skip(packet, done);
		self->buffered -= done;
	}
	relay_packet_take(packet, reply);
	self->buffered += reply->count;
}
