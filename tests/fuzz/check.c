#include "tests/fuzz/check.h"

#include "live/binding.h"

const struct call_events fuzz_calls = { "app:enter", "app:leave", "name" };

static struct event_text text_of(const struct event *event)
{
	const uint8_t offset = event_traits[event->kind].text_offset;

	return offset ? *(const struct event_text *) ((const char *) event + offset)
		      : (struct event_text){ 0 };
}

void check_batch(void *newest, const struct event_batch *batch)
{
	int64_t *time = newest;

	g_assert(batch->count > 0);
	for (size_t i = 0; i < batch->count; i++) {
		const struct event *event = &batch->events[i];
		const struct event_text text = text_of(event);

		g_assert(event->kind < EVENT_KIND_COUNT);
		g_assert(*time <= event->time && event->time < TIME_LIMIT);
		g_assert(text.length <= BINDING_TEXT_LIMIT);
		g_assert(event_text_of(batch, text)[text.length] == '\0');
		if (event->kind == EVENT_LOSS)
			g_assert(event->time <= event->loss.until &&
				 event->loss.until < TIME_LIMIT);
		if (event->kind == EVENT_SWITCH)
			g_assert(event->sched_switch.reason <= SWITCH_EXITED);
		*time = event->time;
	}
}
