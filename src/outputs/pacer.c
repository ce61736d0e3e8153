#include "src/outputs/pacer.h"

static void run_oldest(struct pacer *pacer)
{
	g_autofree struct errand *errand = g_queue_pop_head(&pacer->waiting);
	const int64_t start = clock_monotonic_ns();

	errand->run(errand->context, errand->data);
	turn_spend(&pacer->budget, start);
}

static void take_turn(struct pacer *pacer)
{
	while (pacer->waiting.length >
	       (turn_has_time(&pacer->budget, pacer->loop) ? 0 : PACER_LIMIT))
		run_oldest(pacer);
	if (pacer->waiting.length)
		ev_timer_start(pacer->loop, &pacer->later);
}

static void on_later(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void) loop, (void) events;
	take_turn(timer->data);
}

void pacer_init(struct pacer *pacer, struct ev_loop *loop)
{
	*pacer = (struct pacer){ .loop = loop };
	ev_timer_init(&pacer->later, on_later, 0, 0);
	pacer->later.data = pacer;
}

void pacer_add(struct pacer *pacer, struct errand errand)
{
	if (!pacer->loop) {
		errand.run(errand.context, errand.data);
		return;
	}
	g_queue_push_tail(&pacer->waiting, g_memdup2(&errand, sizeof(errand)));
	take_turn(pacer);
}

void pacer_flush(struct pacer *pacer)
{
	while (pacer->waiting.length)
		run_oldest(pacer);
	if (pacer->loop)
		ev_timer_stop(pacer->loop, &pacer->later);
}
