#include "live/ctf/decoder.h"

/* How long a packet that does not give its end may last. */
#define UNFINISHED_SPAN (3600 * NS_PER_S)
#define PREFETCH_DISTANCE 768
/* A waking that is folded is known that much later. The two are mostly a few us apart. */
#define WAKING_LEAD_LIMIT NS_PER_MS

void decoder_start(struct decoder *decoder, const struct trace *trace, const struct packet *packet)
{
	const int64_t offset = trace->metadata.clock_offset;
	const int64_t latest =
		packet->end + (packet->unfinished ? UNFINISHED_SPAN : trace->lateness);

	*decoder = (struct decoder){
		.class = packet->class,
		.cpu = packet->cpu,
		/* The twins of two channels are told by being alike. */
		.folds_wakings = trace->folds_wakings && !trace->info.repeats,
		.clock_offset = offset,
		.position = packet->class->header_bits,
		.content_end = packet->content_bits,
		.clock = (uint64_t) (packet->begin - offset),
		.clock_limit = (uint64_t) (MIN(latest, TIME_LIMIT - 1) - offset),
	};
}

/* What a pass over flat events goes by: local copies, which stores to events cannot change. */
struct flat_pass {
	struct usual_events usual;
	const struct stream_class *class;
	const uint8_t *end; /* of what may be read */
	struct header_form form;
};

struct flat_place {
	int64_t next; /* where the next event is. Negative: it counts up to the pass's `end` */
	uint64_t clock;
	const uint8_t *fields; /* of the event that has just been passed */
};

/* Gives the next event's id. False if the pass ends too soon to tell. */
static inline bool peek(const struct flat_pass *pass, const struct flat_place *place, uint64_t *id)
{
	if (SELDOM(place->next > -8))
		return false;
	*id = load_le64(pass->end + place->next) & bit_mask(pass->form.id_bits);
	return true;
}

/* Moves past that event, whose fields have this size. False, and stays, if it is not whole. */
static inline bool step(const struct flat_pass *pass, struct flat_place *place, int64_t size)
{
	const struct header_form form = pass->form;
	const int64_t header_size = (form.id_bits + form.time_bits) / 8;
	const int64_t next = place->next + header_size + size;
	const uint8_t *header = pass->end + place->next;

	if (SELDOM(next > 0))
		return false;
	__builtin_prefetch(header + PREFETCH_DISTANCE);
	*place = (struct flat_place){ next,
				      clock_advance(place->clock, load_le64(header) >> form.id_bits,
						    bit_mask(form.time_bits)),
				      header + header_size };
	return true;
}

/* After a waking: moves past its wake-up if that is next, and returns its `waking_lead`; or 0. */
static inline uint32_t fold_waking(const struct flat_pass *pass, struct flat_place *place)
{
	const struct usual_events *usual = &pass->usual;
	struct flat_place after = *place;
	uint64_t id;

	if (!peek(pass, &after, &id) || id != usual->wakeup.id ||
	    !step(pass, &after, usual->wakeup.size) ||
	    flat_woken_tid(&usual->wakeup.class->flat, after.fields) !=
		    flat_woken_tid(&usual->waking.class->flat, place->fields))
		return 0;

	const uint64_t lead = after.clock - place->clock;

	if (SELDOM(!lead || lead >= WAKING_LEAD_LIMIT))
		return 0;
	*place = after;
	return (uint32_t) lead;
}

enum flat_outcome {
	FLAT_STORED,
	FLAT_SKIPPED,
	FLAT_STUCK, /* it is not flat, or not whole */
};

static inline enum flat_outcome take_waking(const struct flat_pass *pass, struct flat_place *place,
					    bool may_fold, struct run *run, struct event *event)
{
	if (!step(pass, place, pass->usual.waking.size))
		return FLAT_STUCK;

	const uint32_t lead = may_fold ? fold_waking(pass, place) : 0;
	const struct event_class *class =
		lead ? pass->usual.wakeup.class : pass->usual.waking.class;

	flat_store_wakeup(&class->flat, &class->binding, place->fields, event);
	event->task.waking_lead = lead;
	run->unused += lead > 0;
	return FLAT_STORED;
}

static inline enum flat_outcome take_switch(const struct flat_pass *pass, struct flat_place *place,
					    struct event *event)
{
	const struct event_class *class = pass->usual.sched_switch.class;

	if (!step(pass, place, pass->usual.sched_switch.size))
		return FLAT_STUCK;
	flat_store_switch(&class->flat, &class->binding, place->fields, event);
	return FLAT_STORED;
}

static inline enum flat_outcome take_other(const struct flat_pass *pass, struct flat_place *place,
					   uint64_t id, struct event *event)
{
	if (SELDOM(id >= pass->class->flat_header.id_count || id >= pass->class->events->len))
		return FLAT_STUCK;

	const struct flat_stride stride =
		g_array_index(pass->class->strides, struct flat_stride, id);
	const struct event_class *class = pass->class->events->pdata[id];

	if (!step(pass, place, stride.size))
		return FLAT_STUCK;
	if (stride.shape == FLAT_UNUSED)
		return FLAT_SKIPPED;
	if (stride.shape == FLAT_WAKEUP)
		flat_store_wakeup(&class->flat, &class->binding, place->fields, event);
	else
		flat_store_other(&class->flat, &class->binding, place->fields, event);
	return FLAT_STORED;
}

/* A usual event's size is known with its id, so the next header waits for no table. */
static inline enum flat_outcome take_event(const struct flat_pass *pass, struct flat_place *place,
					   uint64_t id, bool may_fold, struct run *run,
					   struct event *event)
{
	if (id == pass->usual.sched_switch.id)
		return take_switch(pass, place, event);
	if (id == pass->usual.waking.id)
		return take_waking(pass, place, may_fold, run, event);
	return take_other(pass, place, id, event);
}

/* Decodes up to the first event that is not flat or not whole. It does not check their times. */
static inline __attribute__((always_inline)) void decode_flat_events(struct decoder *decoder,
								     const struct window *window,
								     struct run *run,
								     struct header_form form)
{
	const struct decoder start = *decoder;
	const uint64_t length = MIN(window->length, start.content_end / 8 - window->offset);
	const struct flat_pass pass = { start.class->usual, start.class, window->bytes + length,
					form };
	struct flat_place place = { .next = (int64_t) (start.position / 8 - window->offset -
						       length),
				    .clock = start.clock };
	struct event *event = run->events + run->count;
	const struct event *full = run->events + run->capacity;
	/* The first is never folded, since a trace may begin with it. */
	const struct event *last_unfolded = start.folds_wakings ? event : full;

	for (uint64_t id; event < full && peek(&pass, &place, &id);) {
		const enum flat_outcome outcome =
			take_event(&pass, &place, id, event > last_unfolded, run, event);

		if (SELDOM(outcome == FLAT_STUCK))
			break;
		if (outcome == FLAT_SKIPPED) {
			run->unused++;
			continue;
		}
		event->time = (int64_t) (place.clock + (uint64_t) start.clock_offset);
		event++->cpu = start.cpu;
	}
	decoder->position = (window->offset + length + (uint64_t) place.next) * 8;
	decoder->clock = place.clock;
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
