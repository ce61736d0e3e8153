#include "live/relay/placing.h"

#include <string.h>

/* A stream that only walks its index asks for one entry at a time for this much read-ahead. */
#define BYTES_PER_INDEX 1024

bool placing_can_return(const GPtrArray *streams)
{
	for (guint i = 0; i < streams->len; i++) {
		const struct relay_stream *stream = streams->pdata[i];

		if (stream->trace->domain->closed || stream->trace->domain->detaching ||
		    stream->hung_up || stream->cursor != CURSOR_IN_PLACE)
			return false;
	}
	return true;
}

void placing_cut(struct relay_stream *self)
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

void placing_seek(struct relay_stream *self, bool from_start)
{
	self->cursor = from_start && self->place.end ? CURSOR_BEHIND : CURSOR_IN_PLACE;
	self->stream.wants_first = from_start && !self->had_packet && self->stream.begun;
	self->hung_up = false;
}

void placing_skip_to(struct relay_stream *self, uint64_t cycles)
{
	self->place.end = cycles;
	self->cursor = CURSOR_BEHIND;
	self->stream.wants_first = true;
}

void placing_abandon(struct relay_stream *self)
{
	relay_stream_abandon_fetch(self);
	self->cursor = CURSOR_IN_PLACE;
	self->ended = self->withheld = true;
	self->trace->domain->open_streams--;
}

/* Asks for indexes alone, many at a time where going too far is ruled out, or does no harm. */
int64_t placing_pump(struct relay_stream *self)
{
	const bool ahead = self->cursor == CURSOR_AHEAD;

	if (self->link->now < self->due)
		return self->due;
	while (self->asking_index < self->link->read_ahead / BYTES_PER_INDEX &&
	       (ahead || self->skippable || !self->asking_index)) {
		self->skippable -= self->skippable > 0;
		relay_stream_ask_index(self);
	}
	return INT64_MAX;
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
			relay_stream_ask_data(self, index->offset,
					      MIN(index->content_bits / 8, PACKET_HEADER_LIMIT));
		return true;
	}
	self->skippable = 0;
	if (reply->status != INDEX_RETRY) {
		relay_stream_abandon_fetch(self);
		self->cursor = CURSOR_IN_PLACE;
	}
	return false;
}

bool placing_take_index(struct relay_stream *self, const struct viewer_reply *reply)
{
	if (self->cursor == CURSOR_AHEAD) {
		if (reply->status == VIEWER_OK || reply->status == INDEX_BEACON)
			self->sighted = reply->index.end;
		self->hung_up |= reply->status == INDEX_HANG_UP;
		self->drained = reply->status != VIEWER_OK;
	} else if (self->cursor == CURSOR_BEHIND && skip_index(self, reply)) {
		self->link->skipped_at = self->link->now;
	} else {
		return false;
	}
	self->moved_at = self->link->now;
	return true;
}

/* A header's number says how far there is to go. The tracer may have dropped some: go halfway. */
void placing_take_header(struct relay_stream *self, const struct viewer_reply *reply)
{
	struct packet header;

	if (!packet_parse(self->stream.trace, reply->data, reply->count, &header) ||
	    header.sequence > self->stream.packet.sequence)
		return;

	const uint64_t distance = self->stream.packet.sequence - header.sequence;

	self->link->longest_skip = MAX(self->link->longest_skip, distance);
	self->skippable = distance / 2;
}
