#include "live/babeltrace/frame.h"

#include <string.h>

bool frame_header_is_valid(const struct frame_header *header)
{
	const size_t event_bytes = header->event_count * sizeof(struct event);

	switch (header->type) {
	case FRAME_ATTACHED:
	case FRAME_CAUGHT_UP:
	case FRAME_VACANT:
		return header->size == 0;
	case FRAME_DESCRIBED:
		return header->size == sizeof(struct trace_info);
	case FRAME_ENDED:
		return header->size == sizeof(struct frame_ending);
	case FRAME_BATCH:
		return header->event_count > 0 && header->event_count <= FRAME_EVENT_LIMIT &&
		       header->size >= event_bytes &&
		       header->size - event_bytes <= FRAME_TEXT_LIMIT && header->progress >= 0 &&
		       header->progress <= 1;
	default:
		return false;
	}
}

struct event_batch frame_batch(const struct frame_header *header, const union frame_body *body)
{
	return (struct event_batch){
		.events = body->events,
		.count = header->event_count,
		.text = body->bytes + header->event_count * sizeof(struct event),
		.trace_events = header->trace_events,
	};
}

static bool flag_is_valid(const bool *flag)
{
	return *(const unsigned char *) flag <= 1;
}

static bool span_is_valid(const struct event_text *span, const char *text, size_t size)
{
	const uint64_t end = (uint64_t) span->offset + span->length;

	return !span->length || (end < size && !text[end]);
}

static bool event_is_valid(const struct event *event, const char *text, size_t size)
{
	_Static_assert(offsetof(struct event, call.fast) ==
			       offsetof(struct event, object.position_independent),
		       "one check serves both");

	if ((unsigned) event->kind >= EVENT_KIND_COUNT)
		return false;

	const struct event_traits *traits = &event_traits[event->kind];
	const void *span = (const char *) event + traits->text_offset;

	if (traits->text_offset && !span_is_valid(span, text, size))
		return false;
	switch (event->kind) {
	case EVENT_LOSS:
		return event->loss.until >= event->time && event->loss.until < TIME_LIMIT &&
		       (unsigned) event->loss.cause <= LOSS_STALL &&
		       flag_is_valid(&event->loss.user_space);
	case EVENT_STREAM_END:
		return event->stream_end.until >= 0 && event->stream_end.until < TIME_LIMIT;
	case EVENT_SWITCH:
		return (unsigned) event->sched_switch.reason <= SWITCH_EXITED;
	case EVENT_KERNEL_STACK:
		return flag_is_valid(&event->kernel_stack.implied);
	case EVENT_VECTOR_ENTRY:
	case EVENT_VECTOR_EXIT:
		return (unsigned) event->interrupt.vector < VECTOR_COUNT;
	case EVENT_THREAD_FACTS:
		return flag_is_valid(&event->task.is_vcpu);
	case EVENT_OBJECT_LOAD:
		return flag_is_valid(&event->object.dumped) && flag_is_valid(&event->call.fast);
	default:
		return traits->subject != ABOUT_ORIGIN || flag_is_valid(&event->call.fast);
	}
}

static bool batch_is_valid(const struct frame_header *header, const union frame_body *body,
			   int64_t newest)
{
	const struct event_batch batch = frame_batch(header, body);
	const size_t text_size = header->size - batch.count * sizeof(struct event);

	for (size_t i = 0; i < batch.count; i++) {
		const struct event *event = &batch.events[i];

		if (event->time < newest || !event_is_valid(event, batch.text, text_size))
			return false;
		newest = event->time;
	}
	return newest < TIME_LIMIT;
}

bool frame_body_is_valid(const struct frame_header *header, const union frame_body *body,
			 int64_t newest)
{
	switch (header->type) {
	case FRAME_DESCRIBED:
		return flag_is_valid(&body->trace.user_space) &&
		       flag_is_valid(&body->trace.inventory) &&
		       memchr(body->trace.channel, 0, sizeof(body->trace.channel));
	case FRAME_ENDED:
		return (unsigned) body->ending.end <= SOURCE_BROKEN &&
		       memchr(body->ending.failure.message, 0, sizeof(struct failure));
	case FRAME_BATCH:
		return batch_is_valid(header, body, newest);
	default:
		return true;
	}
}
