#include "live/ctf/stream.h"

#include <stdlib.h>

#define RUN_SIZE 62

int32_t stream_cpu_from_name(const char *name)
{
	const char *separator = strrchr(name, '_');
	guint64 cpu;

	if (separator && g_ascii_string_to_unsigned(separator + 1, 10, 0, INT32_MAX, &cpu, NULL))
		return (int32_t) cpu;
	return ID_UNKNOWN;
}

void stream_init(struct stream *stream, const struct trace *trace, const char *name,
		 enum lane_state (*refill)(struct lane *lane))
{
	*stream = (struct stream){
		.lane.run = {
			.events = g_aligned_alloc0(RUN_SIZE + 3, sizeof(struct event),
						  sizeof(struct event)),
			.capacity = RUN_SIZE,
			.text = g_string_new(NULL),
		},
		.lane.refill = refill,
		.trace = trace,
		.cpu = stream_cpu_from_name(name),
	};
	stream_end_run(stream, 0);
}

void stream_clear(struct stream *stream)
{
	g_aligned_free(stream->lane.run.events);
	g_string_free(stream->lane.run.text, TRUE);
}

void stream_begin_run(struct stream *stream)
{
	stream->lane.run.count = 0;
	stream->lane.run.unused = 0;
	if (stream->lane.run.text->len)
		g_string_truncate(stream->lane.run.text, 0);
}

void stream_end_run(struct stream *stream, int64_t promise)
{
	struct run *run = &stream->lane.run;

	run->events[run->count] = (struct event){ .time = MAX(promise, stream->time) };
	stream->lane.head = run->events;
}

static struct event *add_event(struct stream *stream, enum event_kind kind, int64_t time)
{
	struct event *event = &stream->lane.run.events[stream->lane.run.count++];

	memset(event, 0, sizeof(*event));
	event->time = stream->time = MAX(stream->time, time);
	event->cpu = stream->cpu;
	event->kind = kind;
	return event;
}

static bool is_marked(const struct stream *stream)
{
	return !stream->trace->info.user_space && !stream_is_inventory(stream);
}

void stream_mark_end(struct stream *stream, int64_t until)
{
	if (!stream->ended && stream->packet.class && is_marked(stream))
		add_event(stream, EVENT_STREAM_END, 0)->stream_end.until = until;
	stream->ended = true;
}

void stream_add_loss(struct stream *stream, enum loss_cause cause, uint64_t count, int64_t time,
		     int64_t until)
{
	if (stream_is_inventory(stream))
		return;

	struct event *event = add_event(stream, EVENT_LOSS, time);

	event->loss.until = until;
	event->loss.count = count;
	event->loss.cause = cause;
	event->loss.user_space = stream->trace->info.user_space;
}

void stream_count_damage(struct stream *stream)
{
	if (stream->in_packet)
		stream->sound_until = MAX(stream->time, stream->packet.begin);
	else
		stream->skipped++;
	stream->in_packet = false;
	stream->damaged++;
}

void stream_report_damage(struct stream *stream, int64_t until)
{
	if (stream->damaged)
		stream_add_loss(stream, LOSS_DAMAGE, stream->damaged,
				stream->sound_until ? MIN(stream->sound_until, until) : until,
				until);
	stream->damaged = 0;
}

/* How far a counter that may wrap has moved. One that went back has not. */
static uint64_t counted(uint64_t before, uint64_t after, struct bit_range counter)
{
	const uint64_t step = counter.bits ? (after - before) & bit_mask(counter.bits) : 0;

	return step > INT64_MAX ? 0 : step;
}

static uint64_t events_lost(const struct stream *stream, const struct packet *packet)
{
	return counted(stream->packet.discarded, packet->discarded,
		       packet->class->context[ROLE_DISCARDED]);
}

static uint64_t packets_lost(const struct stream *stream, const struct packet *packet)
{
	const uint64_t step = counted(stream->packet.sequence, packet->sequence,
				      packet->class->context[ROLE_SEQUENCE]);

	return step > 1 + stream->skipped ? step - 1 - stream->skipped : 0;
}

void stream_foretell_loss(struct stream *stream, const struct packet *packet, int64_t until)
{
	const bool is_first = !stream->packet.class;

	if (is_first ? stream->wants_first && packet->sequence : packets_lost(stream, packet))
		stream_add_loss(stream, LOSS_PACKETS, 0, 0, until);
	else if (!is_first && events_lost(stream, packet))
		stream_add_loss(stream, LOSS_EVENTS, 0, 0, until);
}

static void report_losses(struct stream *stream, const struct packet *packet)
{
	if (!stream->packet.class) {
		stream_foretell_loss(stream, packet, packet->begin);
		if (packet->discarded && !(stream->joined_late && packet->sequence))
			stream_add_loss(stream, LOSS_EVENTS, 0, packet->begin, packet->end);
		return;
	}

	const uint64_t events = events_lost(stream, packet), packets = packets_lost(stream, packet);
	/* As in Babeltrace, even where the packets of old tracers overlap a little. */
	const int64_t since = MIN(stream->packet.end, packet->begin + stream->trace->lateness);

	if (events)
		stream_add_loss(stream, LOSS_EVENTS, events, since, packet->end);
	if (packets)
		stream_add_loss(stream, LOSS_PACKETS, packets, since, packet->begin);
}

bool stream_open_packet(struct stream *stream, const struct packet *packet,
			const struct packet *next)
{
	const struct packet *previous = stream->packet.class ? &stream->packet : NULL;

	if (packet_is_outlier(previous, packet, next) ||
	    (previous && (packet->begin < previous->begin ||
			  packet->begin + stream->trace->lateness < stream->time))) {
		stream_count_damage(stream);
		return false;
	}
	stream->cpu = packet->cpu;
	stream_report_damage(stream, packet->begin);
	if (!stream->begun && is_marked(stream))
		add_event(stream, EVENT_STREAM_BEGIN, packet->begin);
	stream->begun = true;
	report_losses(stream, packet);
	stream->skipped = 0;
	stream->packet = *packet;
	stream->in_packet = true;
	decoder_start(&stream->decoder, stream->trace, packet);
	return true;
}

bool stream_decode(struct stream *stream, const struct window *window)
{
	struct run *run = &stream->lane.run;
	const size_t losses = run->count;

	if (!stream->had_event)
		decoder_mark_skipped(&stream->decoder, window, run);

	const enum decode_status status = decoder_run(&stream->decoder, window, run);
	const bool moved = run->count > losses || run->unused;
	const bool stuck = status == DECODE_SHORT && !moved;

	if (status == DECODE_DAMAGED || (stuck && window->length >= EVENT_SIZE_LIMIT)) {
		/* Damage shows a few events after it begins, so the whole run is suspect. */
		run->count = losses;
		run->unused = 0;
		stream_count_damage(stream);
		return false;
	}
	stream->had_event |= moved;
	if (moved)
		stream->time = MAX(stream->time, decoder_time(&stream->decoder));
	if (status == DECODE_PACKET_END) {
		stream->in_packet = false;
		stream->sound_until = stream->packet.end;
	}
	return stuck;
}
