#include "live/babeltrace/outbox.h"

#include "live/binding.h"
#include "live/system/io.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Time and progress move on at least this often in a trace whose events are of no use. */
#define TRACE_EVENTS_PER_BATCH 16384

struct outbox *outbox_new(int fd)
{
	struct outbox *outbox = g_new0(struct outbox, 1);

	outbox->fd = fd;
	outbox->text = g_string_new(NULL);
	outbox->header.type = FRAME_BATCH;
	return outbox;
}

static void send_frame(const struct outbox *outbox, const struct frame_header *header,
		       const void *body)
{
	if (io_write_all(outbox->fd, header, sizeof(*header)) ||
	    io_write_all(outbox->fd, body, header->size))
		_exit(1);
}

void outbox_flush(struct outbox *outbox)
{
	struct frame_header *header = &outbox->header;

	if (!outbox->has_news)
		return;
	outbox->body.events[header->event_count++] =
		(struct event){ .time = outbox->newest, .cpu = ID_UNKNOWN, .kind = EVENT_TIME };

	const size_t event_bytes = header->event_count * sizeof(struct event);

	g_assert(outbox->text->len <= FRAME_TEXT_LIMIT);
	memcpy(outbox->body.bytes + event_bytes, outbox->text->str, outbox->text->len);
	header->size = (uint32_t) (event_bytes + outbox->text->len);
	send_frame(outbox, header, &outbox->body);
	header->event_count = 0;
	header->trace_events = 0;
	g_string_truncate(outbox->text, 0);
	outbox->has_news = false;
}

void outbox_advance(struct outbox *outbox, int64_t time)
{
	if (time > outbox->newest) {
		outbox->newest = time;
		outbox->has_news = true;
	}
}

static bool is_full(const struct outbox *outbox)
{
	return outbox->header.event_count >= FRAME_EVENT_LIMIT - 2 ||
	       outbox->text->len + BINDING_TEXT_LIMIT >= FRAME_TEXT_LIMIT ||
	       outbox->header.trace_events > TRACE_EVENTS_PER_BATCH;
}

void outbox_count(struct outbox *outbox, int64_t time)
{
	if (is_full(outbox))
		outbox_flush(outbox);
	outbox_advance(outbox, time);
	outbox->header.trace_events++;
	outbox->has_news = true;
}

struct event *outbox_add(struct outbox *outbox, const struct event *blank)
{
	if (is_full(outbox))
		outbox_flush(outbox);

	struct event *event = &outbox->body.events[outbox->header.event_count++];

	*event = *blank;
	event->time = outbox->newest;
	outbox->has_news = true;
	return event;
}

void outbox_notify(struct outbox *outbox, enum frame_type type, const void *body, size_t size)
{
	outbox_flush(outbox);
	send_frame(outbox, &(struct frame_header){ .type = type, .size = (uint32_t) size }, body);
}

void outbox_finish(struct outbox *outbox)
{
	const struct frame_ending ending = { .end = SOURCE_FINISHED };

	outbox_notify(outbox, FRAME_ENDED, &ending, sizeof(ending));
	_exit(0);
}

void outbox_fail(struct outbox *outbox, enum source_end end, const char *format, ...)
{
	struct frame_ending ending = { .end = end };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(ending.failure.message, sizeof(ending.failure.message), format, arguments);
	va_end(arguments);
	outbox_notify(outbox, FRAME_ENDED, &ending, sizeof(ending));
	_exit(0);
}
