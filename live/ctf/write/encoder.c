#include "live/ctf/write/encoder.h"

#include "live/ctf/packet.h"

/* As /proc gives them, and lttng-modules too from Linux 4.14 on. */
static const uint32_t reported_states[] = {
	[SWITCH_RUNNABLE] = 0, [SWITCH_RUNNABLE_OR_FROZEN] = 0,
	[SWITCH_BLOCKED] = 1,  [SWITCH_UNINTERRUPTIBLE] = 2,
	[SWITCH_EXITED] = 16,
};

static inline uint8_t *put_bytes(uint8_t *out, const void *bytes, size_t size)
{
	return (uint8_t *) memcpy(out, bytes, size) + size;
}

static inline uint8_t *put(uint8_t *out, uint64_t value, size_t size)
{
	const uint64_t little = GUINT64_TO_LE(value);

	return put_bytes(out, &little, size);
}

static uint8_t *put_text(uint8_t *out, enum field_store store, const struct event_batch *batch,
			 struct event_text span)
{
	const char *text = event_text_of(batch, span);
	const size_t length = MIN(span.length, BINDING_TEXT_LIMIT);
	const size_t unit = store == STORE_FRAMES ? sizeof(uint64_t) : 1;

	if (store == STORE_TEXT)
		return put(put_bytes(out, text, strnlen(text, length)), 0, 1);
	return put_bytes(put(out, length / unit, 2), text, length / unit * unit);
}

static inline uint8_t *put_field(uint8_t *out, enum field_store store, const void *value,
				 const struct event_batch *batch)
{
	switch (store) {
	case STORE_8:
	case STORE_FLAG:
		return put_bytes(out, value, 1);
	case STORE_32:
		return put(out, *(const uint32_t *) value, 4);
	case STORE_64:
		return put(out, *(const uint64_t *) value, 8);
	case STORE_PRIORITY:
		return put(out, (uint8_t) (*(const biased_priority *) value - PRIORITY_BIAS), 1);
	case STORE_STATE:
		return put(out, reported_states[*(const enum switch_reason *) value], 4);
	case STORE_COMM:
		return put_bytes(out, value, sizeof(struct comm));
	case STORE_TEXT:
	case STORE_BYTES:
	case STORE_FRAMES:
		break;
	}
	return put_text(out, store, batch, *(const struct event_text *) value);
}

uint8_t *encoder_put_event(struct encoder *encoder, uint8_t *out, const struct written_class *class,
			   const struct event_batch *batch, const struct event *event,
			   uint64_t cycles)
{
	static const int32_t unknown = ID_UNKNOWN;
	const char *bytes = (const char *) event;

	if (class->id < EXTENDED_ID && !((cycles - encoder->clock) >> SHORT_TIME_BITS))
		out = put(out, cycles << SHORT_ID_BITS | class->id, 4);
	else
		out = put(put(put(out, EXTENDED_ID, 1), class->id, 4), cycles, 8);
	if (class->stream == WRITTEN_ON_CPU)
		out = put_field(out, STORE_32,
				class->pid_offset ? bytes + class->pid_offset
						  : (const char *) &unknown,
				batch);
	for (size_t i = 0; i < class->field_count; i++) {
		const struct written_field *field = &class->fields[i];

		out = put_field(out, field->store,
				field->offset ? bytes + field->offset
					      : (const char *) &encoder->running,
				batch);
	}
	encoder->clock = cycles;
	if (event->kind == EVENT_SWITCH)
		encoder->running = event->sched_switch.next_tid;
	return out;
}

void encoder_put_header(uint8_t out[ENCODED_HEADER_SIZE], const struct packet_header *header)
{
	const bool on_cpu = header->cpu != ID_UNKNOWN;
	const uint64_t cpu = on_cpu ? (uint64_t) header->cpu : 0;
	const uint64_t words[] = { cpu,
				   header->begin,
				   header->end,
				   header->content_size * 8,
				   header->size * 8,
				   header->sequence,
				   header->discarded };
	uint8_t *at = put_bytes(put_bytes(out, PACKET_MAGIC, PACKET_MAGIC_SIZE), header->uuid, 16);

	at = put(at, on_cpu ? WRITTEN_ON_CPU : WRITTEN_ON_HOST, 4);
	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		at = put(at, words[i], 8);
	put(at, cpu, 4);
}
