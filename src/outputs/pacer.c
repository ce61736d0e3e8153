#include "src/outputs/pacer.h"

#include "live/system/clock.h"

#define TURN_NS (5 * NS_PER_MS)

static void pass_oldest(struct pacer *pacer)
{
	const struct record *record = g_queue_pop_head(&pacer->waiting);
	const int64_t start = clock_monotonic_ns();

	pacer->pass(pacer->context, record);
	record_unref(record);
	pacer->spent += clock_monotonic_ns() - start;
}

static void take_turn(struct pacer *pacer)
{
	if (pacer->turn != ev_iteration(pacer->loop))
		pacer->spent = 0;
	pacer->turn = ev_iteration(pacer->loop);
	while (pacer->waiting.length > (pacer->spent < TURN_NS ? 0 : PACER_LIMIT))
		pass_oldest(pacer);
	if (pacer->waiting.length)
		ev_timer_start(pacer->loop, &pacer->later);
}

static void on_later(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void) loop, (void) events;
	take_turn(timer->data);
}

void pacer_init(struct pacer *pacer)
{
	ev_timer_init(&pacer->later, on_later, 0, 0);
	pacer->later.data = pacer;
}

void pacer_add(struct pacer *pacer, const struct record *record)
{
	g_queue_push_tail(&pacer->waiting, (gpointer) record_ref(record));
	take_turn(pacer);
}

void pacer_flush(struct pacer *pacer)
{
	ev_timer_stop(pacer->loop, &pacer->later);
	while (pacer->waiting.length)
		pass_oldest(pacer);
}
