#include "live/relay/relay_stream.h"

#define QUEUED_PACKET_LIMIT 256
#define LOCKED_PERIODS 15
#define IDLE_PERIODS 10
/* A stream that only walks its index asks for one entry at a time for this much read-ahead. */
#define BYTES_PER_INDEX 1024

static struct relay_packet *newest_packet(const struct relay_stream *self)
{
	return self->packets.tail ? self->packets.tail->data : NULL;
}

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

bool relay_streams_can_return(const GPtrArray *streams)
{
	for (guint i = 0; i < streams->len; i++) {
		const struct relay_stream *stream = streams->pdata[i];

		if (stream->trace->domain->closed || stream->trace->domain->detaching ||
		    stream->hung_up || stream->cursor != CURSOR_IN_PLACE)
			return false;
	}
	return true;
}

size_t relay_stream_spent(const struct relay_stream *self)
{
	const struct relay_packet *oldest = self->packets.head ? self->packets.head->data : NULL;

	return oldest && self->stream.in_packet
		       ? decoder_offset(&self->stream.decoder) - oldest->start
		       : 0;
}

static bool is_full(const struct relay_stream *self)
{
	/* A stream that is drained lacks nothing, so its packets need not be brought into the
	 * cache. */
	if (!self->drained && packet_unfetched(newest_packet(self)))
		return !self->needs_more &&
		       self->buffered - relay_stream_spent(self) >= self->link->read_ahead;
	return self->packets.length >= QUEUED_PACKET_LIMIT;
}

bool relay_stream_is_backed_up(const struct relay_stream *self)
{
	return is_full(self) || (self->ended && !self->stream.lane.finished);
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

static void ask_index(struct relay_stream *self)
{
	self->asking_index++;
	self->link->send(self->link->context,
			 &(struct viewer_request){ VIEWER_NEXT_INDEX, self->id, .owner = self });
}

static void ask_bytes(struct relay_stream *self, uint64_t offset, uint64_t length)
{
	const struct viewer_request request = { VIEWER_GET_PACKET, self->id, offset,
						(uint32_t) length, .owner = self };

	self->link->send(self->link->context, &request);
}

static void ask_data(struct relay_stream *self, uint64_t offset, uint64_t length)
{
	self->asking_data = true;
	ask_bytes(self, offset, length);
}

/* What it lacks of its newest packet can no longer be had. */
static void abandon_fetch(const struct relay_stream *self)
{
	if (packet_unfetched(newest_packet(self)))
		newest_packet(self)->failed = true;
}

void relay_stream_cut(struct relay_stream *self)
{
	self->asking_index = self->errors = 0;
	self->asking_data = self->drained = false;
	preview_clear(&self->preview, &self->link->frontier);
	self->skippable = 0;
	self->due = 0;
	self->cursor = self->ended ? CURSOR_IN_PLACE : CURSOR_GONE;
	if (!self->had_packet && self->joined_at_newest)
		self->place.end = self->horizon ? self->horizon : self->link->first_heard;
	if (!self->stalled)
		self->moved_at = self->link->now;
}

void relay_stream_seek(struct relay_stream *self, bool from_start)
{
	self->cursor = from_start && self->place.end ? CURSOR_BEHIND : CURSOR_IN_PLACE;
	self->stream.wants_first = from_start && !self->had_packet && self->stream.begun;
	self->hung_up = false;
}

void relay_stream_skip_to(struct relay_stream *self, uint64_t cycles)
{
	self->place.end = cycles;
	self->cursor = CURSOR_BEHIND;
	self->stream.wants_first = true;
}

void relay_stream_abandon(struct relay_stream *self)
{
	abandon_fetch(self);
	self->cursor = CURSOR_IN_PLACE;
	self->ended = self->withheld = true;
	self->trace->domain->open_streams--;
}

/* Asks for indexes alone, many at a time where going too far is ruled out, or does no harm. */
static int64_t walk(struct relay_stream *self)
{
	const bool ahead = self->cursor == CURSOR_AHEAD;

	if (self->link->now < self->due)
		return self->due;
	while (self->asking_index < self->link->read_ahead / BYTES_PER_INDEX &&
	       (ahead || self->skippable || !self->asking_index)) {
		self->skippable -= self->skippable > 0;
		ask_index(self);
	}
	return INT64_MAX;
}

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
		ask_bytes(self, preview_offset(preview), guess);
	for (unsigned i = 0; i <= previewed; i++)
		ask_index(self);
}

int64_t relay_stream_pump(struct relay_stream *self)
{
	const struct relay_trace *trace = self->trace;

	if (self->ended || self->asking_data || self->cursor == CURSOR_GONE || trace->replaced ||
	    trace->domain->detaching || trace->sent.length < trace->taken.length)
		return INT64_MAX;
	if (self->cursor != CURSOR_IN_PLACE)
		return walk(self);
	if (self->asking_index)
		return INT64_MAX;
	if (self->link->now < self->due)
		return self->due;
	if (is_full(self) && !self->hung_up)
		return INT64_MAX;

	const struct relay_packet *packet = newest_packet(self);
	const uint64_t rest = packet_unfetched(packet);

	if (rest)
		ask_data(self, packet->index.offset + packet_fetched(packet),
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
	struct relay_packet *packet = newest_packet(self);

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
	const struct relay_packet *packet = newest_packet(self);

	if (packet_unfetched(packet) && !packet->length)
		relay_packet_free(g_queue_pop_tail(&self->packets));
	else
		abandon_fetch(self);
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
		abandon_fetch(self);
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
		abandon_fetch(self);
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

/* An index that was asked for behind its place. False if it is to be taken as any other is. */
static bool skip_index(struct relay_stream *self, const struct viewer_reply *reply)
{
	const struct viewer_index *index = &reply->index;
	const struct packet *opened = &self->stream.packet;

	if (self->asking_index)
		return true;
	if (reply->status == VIEWER_OK && index->end <= self->place.end) {
		self->stream.wants_first = false;
		if (!memcmp(index, &self->place, sizeof(*index)))
			self->cursor = CURSOR_IN_PLACE;
		else if (!self->skippable && opened->class &&
			 relay_stream_time(self, index->end) < opened->begin)
			ask_data(self, index->offset,
				 MIN(index->content_bits / 8, PACKET_HEADER_LIMIT));
		return true;
	}
	self->skippable = 0;
	if (reply->status != INDEX_RETRY) {
		abandon_fetch(self);
		self->cursor = CURSOR_IN_PLACE;
	}
	return false;
}

/* A header's number says how far there is to go. The tracer may have dropped some: go halfway. */
static void measure_skip(struct relay_stream *self, const struct viewer_reply *reply)
{
	struct packet header;

	if (!packet_parse(self->stream.trace, reply->data, reply->count, &header) ||
	    header.sequence > self->stream.packet.sequence)
		return;

	const uint64_t distance = self->stream.packet.sequence - header.sequence;

	self->link->longest_skip = MAX(self->link->longest_skip, distance);
	self->skippable = distance / 2;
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

void relay_stream_take_index(struct relay_stream *self, const struct viewer_reply *reply)
{
	self->asking_index--;
	if (self->ended)
		return;
	if (self->cursor == CURSOR_AHEAD) {
		if (reply->status == VIEWER_OK || reply->status == INDEX_BEACON)
			self->sighted = reply->index.end;
		self->hung_up |= reply->status == INDEX_HANG_UP;
		self->drained = reply->status != VIEWER_OK;
		self->moved_at = self->link->now;
	} else if (self->cursor == CURSOR_BEHIND && skip_index(self, reply)) {
		self->moved_at = self->link->skipped_at = self->link->now;
	} else if (self->hung_up) {
		take_second_answer(self, reply);
	} else {
		take_next_index(self, reply);
	}
}

void relay_stream_take_data(struct relay_stream *self, const struct viewer_request *request,
			    const struct viewer_reply *reply)
{
	struct relay_packet *packet = newest_packet(self);

	if (!self->asking_data) {
		preview_take_data(&self->preview, request, reply, self->link->now);
		return;
	}
	self->asking_data = false;
	if (self->cursor == CURSOR_BEHIND) {
		measure_skip(self, reply);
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
