#include "live/ctf/decoder.h"

/* How long a packet that does not give its end may last. */
#define UNFINISHED_SPAN (3600 * NS_PER_S)
#define PREFETCH_DISTANCE 384

void decoder_start(struct decoder *decoder, const struct trace *trace, const struct packet *packet)
{
	const int64_t offset = trace->metadata.clock_offset;
	const int64_t latest =
		packet->end + (packet->unfinished ? UNFINISHED_SPAN : trace->lateness);

	*decoder = (struct decoder){
		.class = packet->class,
		.cpu = packet->cpu,
		.clock_offset = offset,
		.position = packet->class->header_bits,
		.content_end = packet->content_bits,
		.clock = (uint64_t) (packet->begin - offset),
		.clock_limit = (uint64_t) (MIN(latest, TIME_LIMIT - 1) - offset),
	};
}

/* Decodes up to the first event that is not flat or not whole. It does not check their times. */
static inline __attribute__((always_inline)) void decode_flat_events(struct decoder *decoder,
								     const struct window *window,
								     struct run *run,
								     struct header_form form)
{
	/* Local copies, which the stores to events cannot be taken to change. */
	const struct decoder start = *decoder;
	void *const *classes = start.class->events->pdata;
	const struct flat_stride *strides = (const void *) start.class->strides->data;
	const uint64_t id_count = MIN(start.class->flat_header.id_count, start.class->events->len);
	const uint64_t header_size = (form.id_bits + form.time_bits) / 8;
	const uint64_t length = MIN(window->length, start.content_end / 8 - window->offset);
	const uint8_t *end = window->bytes + length;
	/* Negative: it counts up to `end`. */
	int64_t at = (int64_t) (start.position / 8 - window->offset - length);
	struct event *event = run->events + run->count;
	const struct event *full = run->events + run->capacity;
	uint64_t clock = start.clock;

	while (event < full && at <= -8) {
		const uint64_t word = load_le64(end + at);
		const uint64_t id = word & bit_mask(form.id_bits);

		if (SELDOM(id >= id_count))
			break;

		const struct event_class *class = classes[id];
		const enum flat_shape shape = strides[id].shape;
		const uint8_t *fields = end + at + header_size;
		const int64_t next = at + (int64_t) (header_size + strides[id].size);

		if (SELDOM(next > 0))
			break;
		at = next;
		__builtin_prefetch(fields + PREFETCH_DISTANCE);
		clock = clock_advance(clock, word >> form.id_bits, bit_mask(form.time_bits));
		if (shape == FLAT_WAKEUP) {
			flat_store_wakeup(&class->flat, &class->binding, fields, event);
		} else if (!SELDOM(shape != FLAT_SWITCH)) {
			flat_store_switch(&class->flat, &class->binding, fields, event);
		} else if (shape == FLAT_OTHER) {
			flat_store_other(&class->flat, &class->binding, fields, event);
		} else {
			run->unused++;
			continue;
		}
		event->time = (int64_t) (clock + (uint64_t) start.clock_offset);
		event++->cpu = start.cpu;
	}
	decoder->position = (window->offset + length + (uint64_t) at) * 8;
	decoder->clock = clock;
	run->count = (size_t) (event - run->events);
}

/* With no call left in it, the loop keeps everything in registers. */
static G_NO_INLINE __attribute__((flatten)) void
decode_compact_events(struct decoder *decoder, const struct window *window, struct run *run)
{
	decode_flat_events(decoder, window, run, COMPACT_HEADER);
}

static G_NO_INLINE __attribute__((flatten)) void
decode_large_events(struct decoder *decoder, const struct window *window, struct run *run)
{
	decode_flat_events(decoder, window, run, LARGE_HEADER);
}

/* Decodes one event of any form. The decoder moves on only if that succeeds. */
static enum walk_status decode_any_event(struct decoder *decoder, const struct window *window,
					 struct run *run)
{
	const GPtrArray *classes = decoder->class->events;
	struct walk walk; /* the slots are many, and each is written before it is read */

	walk.window = *window;
	walk.position = decoder->position;
	walk.content_end = decoder->content_end;
	walk.clock = decoder->clock;
	walk.slots[SLOT_EVENT_ID] = 0;

	enum walk_status status = walk_plan(&walk, decoder->class->event_header);

	if (status != WALK_DONE)
		return status;

	const uint64_t id = walk.slots[SLOT_EVENT_ID];
	const struct event_class *class = id < classes->len ? classes->pdata[id] : NULL;

	if (!class || walk.clock < decoder->clock || walk.clock > decoder->clock_limit)
		return WALK_DAMAGED;
	walk.binding = &class->binding;
	walk.text = run->text;
	walk.event = &run->events[run->count];
	*walk.event = class->binding.blank;
	walk.event->time = (int64_t) walk.clock + decoder->clock_offset;
	walk.event->cpu = decoder->cpu;
	if (class->binding.has_stack)
		memset(walk.event + 1, 0, sizeof(*walk.event));
	status = walk_plan(&walk, class->plan);
	if (status != WALK_DONE)
		return status;
	if (walk.position == decoder->position)
		return WALK_DAMAGED;
	decoder->position = walk.position;
	decoder->clock = walk.clock;
	run->count += class->used;
	if (class->used && class->binding.has_stack)
		run->count += binding_follow_switch(walk.event, run->text);
	run->unused += !class->used;
	return WALK_DONE;
}

enum decode_status decoder_run(struct decoder *decoder, const struct window *window,
			       struct run *run)
{
	for (;;) {
		if (decoder->position % 8 == 0)
			(decoder->class->flat_header.large
				 ? decode_large_events
				 : decode_compact_events)(decoder, window, run);
		if (decoder->clock > decoder->clock_limit)
			return DECODE_DAMAGED;
		if (decoder->position == decoder->content_end)
			return DECODE_PACKET_END;
		if (run->count >= run->capacity || run->text->len >= RUN_TEXT_LIMIT)
			return DECODE_RUN_FULL;

		const enum walk_status status = decode_any_event(decoder, window, run);

		if (status != WALK_DONE)
			return status == WALK_SHORT ? DECODE_SHORT : DECODE_DAMAGED;
	}
}

void decoder_mark_skipped(const struct decoder *decoder, const struct window *window,
			  struct run *run)
{
	struct decoder ahead = *decoder;
	struct run trial = *run;

	if (decode_any_event(&ahead, window, &trial) == WALK_DONE && trial.count == run->count)
		run->events[run->count++] = (struct event){ .time = decoder_time(&ahead),
							    .cpu = ID_UNKNOWN,
							    .kind = EVENT_SKIPPED };
}
