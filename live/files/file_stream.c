#include "live/files/file_stream.h"

#define SMALLEST_PAGE 4096
#define LARGEST_PAGE 65536

static void start_file(struct file_stream *self)
{
	self->offset = 0;
	self->searching = false;
	self->buffer.file = self->file_count ? self->files[0] : NULL;
}

static void finish_file(struct file_stream *self)
{
	const struct trace_file *file = self->files[0];

	if (file->cut_short && !self->stream.damaged)
		stream_count_damage(&self->stream);
	file_buffer_clear(&self->buffer);
	self->finished += file->size;
	self->files++;
	self->file_count--;
	self->may_repeat = self->file_count && self->files[0]->directory != file->directory;
	start_file(self);
}

/* A stretch of damage counts once, however many false starts it holds. */
static void skip_damage(struct file_stream *self)
{
	if (!self->searching)
		stream_count_damage(&self->stream);
	self->searching = true;
	self->offset = file_buffer_seek_magic(&self->buffer, self->offset + 1);
}

/* The sizes of a damaged packet cannot be trusted to lead to the next. */
static void leave_packet(struct file_stream *self, const struct packet *packet, bool sound)
{
	self->searching = !sound;
	if (sound)
		self->offset += packet->size;
	else
		self->offset = file_buffer_seek_magic(&self->buffer, self->offset + 1);
}

/* LTTng pads a packet to a page. A size that passes over a header at such a boundary is wrong. */
static bool hides_packet(struct file_stream *self, const struct packet *packet)
{
	struct packet hidden;

	for (uint32_t page = SMALLEST_PAGE; page <= LARGEST_PAGE; page *= 4) {
		const uint64_t padded = align_up((packet->content_bits + 7) / 8, page);

		if (padded < packet->size &&
		    file_buffer_peek(&self->buffer, self->offset + padded, &hidden))
			return true;
	}
	return false;
}

static void open_packet(struct file_stream *self)
{
	const struct trace_file *file = self->files[0];
	struct packet packet, next;

	file_buffer_view(&self->buffer, self->offset, PACKET_HEADER_LIMIT);
	if (!file_buffer_peek(&self->buffer, self->offset, &packet) ||
	    packet.size > file->size - self->offset || hides_packet(self, &packet) ||
	    trace_file_index_contradicts(file, self->offset, &packet)) {
		skip_damage(self);
		return;
	}
	if (self->may_repeat && packet.begin <= self->stream.packet.begin) {
		self->offset += packet.size;
		return;
	}
	self->may_repeat = false;

	const bool has_next = file_buffer_peek(&self->buffer, self->offset + packet.size, &next);

	if (!stream_open_packet(&self->stream, &packet, has_next ? &next : NULL))
		leave_packet(self, &packet, false);
}

static void decode(struct file_stream *self)
{
	struct stream *stream = &self->stream;
	const uint64_t offset = decoder_offset(&stream->decoder);
	struct window window = file_buffer_view(&self->buffer, self->offset + offset, self->wanted);
	const bool file_ended = window.length < self->wanted;

	window.offset = offset;
	if (!stream_decode(stream, &window))
		self->wanted = 1;
	else if (file_ended)
		stream_count_damage(stream);
	else
		self->wanted = 2 * window.length;
	if (!stream->in_packet) {
		self->wanted = 1;
		leave_packet(self, &stream->packet, !stream->damaged);
	}
}

static void finish_stream(struct stream *stream)
{
	/* What a damaged end would have held is unknown for the rest of the recording. */
	stream_report_damage(stream, TIME_LIMIT - 1);
	stream_mark_end(stream, stream->packet.unfinished ? stream->time : stream->packet.end);
}

static enum lane_state refill(struct lane *lane)
{
	struct file_stream *self = (struct file_stream *) lane;
	struct stream *stream = &self->stream;

	stream_begin_run(stream);
	if (!self->file_count)
		finish_stream(stream);
	else if (stream->in_packet)
		decode(self);
	else if (self->offset < self->files[0]->size)
		open_packet(self);
	else
		finish_file(self);
	stream_end_run(stream, 0);
	return !stream->ended || lane->run.count ? LANE_MOVED : LANE_FINISHED;
}

struct file_stream *file_stream_new(struct trace_file *const *files, size_t count,
				    struct file_pool *pool, int64_t start)
{
	struct file_stream *self = g_new0(struct file_stream, 1);

	stream_init(&self->stream, files[0]->trace, files[0]->path, refill);
	if (files[0]->first.class)
		self->stream.cpu = files[0]->first.cpu;
	self->stream.lane.aside = stream_is_inventory(&self->stream);
	self->stream.sound_until = start;
	self->files = files;
	self->file_count = count;
	self->wanted = 1;
	file_buffer_init(&self->buffer, pool, NULL);
	start_file(self);
	return self;
}

void file_stream_free(struct file_stream *stream)
{
	file_buffer_clear(&stream->buffer);
	stream_clear(&stream->stream);
	g_free(stream);
}
