#include "providers/sched/gaps.h"

#include "providers/sched/loss.h"
#include "providers/sched/machine.h"

/* How long all CPUs must be silent before a stop is suspected. */
#define STOP_SILENCE_NS (50 * NS_PER_MS)
/* Streams are closed one after another, so their ends differ a little in any trace. */
#define END_TOLERANCE_NS (20 * NS_PER_MS)

void gaps_lose_all(struct sched *sched, int64_t until)
{
	sched_lose(sched, NULL, false, until);
	sched_lose(sched, NULL, true, until);
}

/* Whatever was woken towards the CPU before its stream began may have run there unseen. */
static void join_late(struct sched *sched, struct cpu *cpu)
{
	cpu->joined_at = sched->model->now;
	losses_record(sched, cpu, false, sched->model->began, cpu->joined_at);
	sched_lose(sched, cpu, false, cpu->joined_at);
}

void gaps_take_mark(struct sched *sched, struct cpu *cpu, const struct event *event)
{
	const struct model *model = sched->model;

	if (event->kind == EVENT_LOSS) {
		losses_count(&sched->losses, event);
		sched_lose(sched, cpu, event->loss.user_space, MAX(event->loss.until, model->now));
	} else if (cpu && event->kind == EVENT_STREAM_END) {
		cpu->ends_at = MIN(cpu->ends_at, event->stream_end.until + END_TOLERANCE_NS);
	} else if (cpu && event->kind == EVENT_STREAM_BEGIN && !cpu->events && model->used_events) {
		join_late(sched, cpu);
	}
}

static bool runs_stopper(const struct sched *sched)
{
	const struct comm *names = sched->stoppers.names;

	for (const struct cpu *cpu = NULL; (cpu = model_next_cpu(sched->model, cpu));)
		for (size_t i = 0; i < G_N_ELEMENTS(sched->stoppers.names); i++)
			if (cpu->running.thread && names[i].text[0] &&
			    comm_equal(&cpu->running.thread->comm, &names[i]))
				return true;
	return false;
}

void gaps_reach_tick(struct sched *sched)
{
	struct model *model = sched->model;
	const int64_t silence = model->next_tick - sched->last_event;

	/* A stopped tracer that goes on telling the time would stretch each wait into a stall. */
	if (silence >= STOP_SILENCE_NS && silence < STOP_SILENCE_NS + TICK_NS &&
	    runs_stopper(sched)) {
		model->now = sched->losses.stopped_at = sched->last_event;
		gaps_lose_all(sched, model->now);
	}
	model->now = model->next_tick;
	model->next_tick += TICK_NS;
	/* A CPU whose stream has ended before the others loses every tick from then on. */
	for (struct cpu *cpu = NULL; (cpu = model_next_cpu(model, cpu));)
		if (cpu->ends_at < model->now)
			sched_lose(sched, cpu, false, model->now);
	if (model->used_events && losses_stopped(sched))
		losses_record(sched, NULL, false, model->now - TICK_NS, model->now);
}
