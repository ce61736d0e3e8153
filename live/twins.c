#include "live/twins.h"

#include "providers/comm.h"

#include <glib.h>
#include <string.h>

/*
 * A tracepoint writes to its channels one after another, so twins are neighbours on their CPU, but
 * for an interrupt's events. A program can be moved between the two, so there it is their thread.
 */
#define NEIGHBOURS 16
#define PLACE_COUNT 4096 /* for each domain; further CPUs and threads share them */
#define TWIN_DELAY_NS NS_PER_S

#define PAYLOAD_AT offsetof(struct event, task)

struct sighting {
	struct event event; /* reduced */
	uint64_t channels;  /* a bit for each that has given it */
};

struct place {
	struct sighting recent[NEIGHBOURS];
	unsigned count; /* of all that there have been, so the newest is just before it */
};

struct twins {
	struct place *places[2][PLACE_COUNT];
	GArray *kept;
};

struct twins *twins_new(void)
{
	struct twins *twins = g_new0(struct twins, 1);

	twins->kept = g_array_new(FALSE, FALSE, sizeof(struct event));
	return twins;
}

void twins_free(struct twins *twins)
{
	if (!twins)
		return;
	for (size_t i = 0; i < PLACE_COUNT; i++) {
		g_free(twins->places[0][i]);
		g_free(twins->places[1][i]);
	}
	g_array_unref(twins->kept);
	g_free(twins);
}

static struct place *place_of(struct twins *twins, const struct event *event)
{
	const bool by_thread = event_traits[event->kind].subject == ABOUT_ORIGIN &&
			       event->call.origin.tid != ID_UNKNOWN;
	const uint32_t number = (uint32_t) (by_thread ? event->call.origin.tid : event->cpu);
	struct place **place = &twins->places[by_thread][number % PLACE_COUNT];

	if (!*place)
		*place = g_new0(struct place, 1);
	return *place;
}

/* Leaves what twins have in common: not their other contexts, nor where their text is. */
static void reduce(struct event *event, const struct event_batch *batch)
{
	const struct event_traits *traits = &event_traits[event->kind];

	if (traits->subject == ABOUT_SWITCH) {
		event->sched_switch.prev_comm = comm_trim(&event->sched_switch.prev_comm);
		event->sched_switch.next_comm = comm_trim(&event->sched_switch.next_comm);
		event->sched_switch.prev_pid = 0;
	}
	if (traits->subject == ABOUT_TASK || traits->subject == ABOUT_PAST_TASK)
		event->task.comm = comm_trim(&event->task.comm);
	if (traits->subject == ABOUT_ORIGIN)
		event->call.origin = (struct event_origin){ .tid = event->call.origin.tid };
	if (traits->text_offset) {
		struct event_text *text = (void *) ((char *) event + traits->text_offset);

		text->offset = g_str_hash(event_text_of(batch, *text));
	}
}

/* Sources build events on zeroes, so padding compares equal. */
static bool are_alike(const struct event *a, const struct event *b)
{
	return a->kind == b->kind && ABS(a->time - b->time) <= TWIN_DELAY_NS &&
	       !memcmp((const char *) a + PAYLOAD_AT, (const char *) b + PAYLOAD_AT,
		       sizeof(*a) - PAYLOAD_AT);
}

static bool is_twin(struct twins *twins, const struct event *event, const struct event_batch *batch)
{
	struct place *place = place_of(twins, event);
	struct sighting sighting = { .channels = UINT64_C(1) << event->channel % 64 };

	memcpy(&sighting.event, event, sizeof(*event));
	reduce(&sighting.event, batch);
	for (unsigned age = 1; age <= NEIGHBOURS; age++) {
		struct sighting *earlier = &place->recent[(place->count - age) % NEIGHBOURS];

		if (!(earlier->channels & sighting.channels) &&
		    are_alike(&earlier->event, &sighting.event)) {
			earlier->channels |= sighting.channels;
			return true;
		}
	}
	memcpy(&place->recent[place->count++ % NEIGHBOURS], &sighting, sizeof(sighting));
	return false;
}

struct event_batch twins_drop(struct twins *twins, const struct event_batch *batch)
{
	uint64_t trace_events = batch->trace_events;

	g_array_set_size(twins->kept, 0);
	for (size_t i = 0; i < batch->count; i++) {
		const struct event *event = &batch->events[i];
		const struct event time = { .time = event->time, .cpu = ID_UNKNOWN };
		const bool twin = event_traits[event->kind].domain != DOMAIN_NONE &&
				  is_twin(twins, event, batch);

		trace_events -= twin && trace_events && event_is_counted(event);
		/* The last one says how far the batch goes. */
		if (!twin || i == batch->count - 1)
			g_array_append_vals(twins->kept, twin ? &time : event, 1);
	}
	return (struct event_batch){ (const struct event *) twins->kept->data, twins->kept->len,
				     batch->text, trace_events };
}
