#include "providers/sched/loss.h"

#define BEACONS_ONLY_NS (3 * NS_PER_S)

static void log_loss(struct history *history, struct loss_log *log, int64_t from, int64_t until)
{
	log->last_begin = MAX(log->last_begin, from);
	log->until = MAX(log->until, until);
	*series_append_with(history, &log->ends, log->last_begin, 0, 1) = (uint64_t) log->until;
}

void losses_record(struct sched *sched, struct cpu *cpu, bool user_space, int64_t from,
		   int64_t until)
{
	struct history *history = &sched->model->history;
	struct losses *losses = &sched->losses;

	log_loss(history, user_space ? &losses->user_space : &losses->kernel, from, until);
	if (user_space)
		return;
	if (cpu)
		log_loss(history, &cpu->losses, from, until);
	for (struct cpu *each = NULL; !cpu && (each = model_next_cpu(sched->model, each));)
		log_loss(history, &each->losses, from, until);
}

void losses_count(struct losses *losses, const struct event *loss)
{
	uint64_t *total =
		loss->loss.cause == LOSS_EVENTS ? &losses->totals.events : &losses->totals.packets;

	/* A damaged counter must not wrap the total, which is printed as a signed number. */
	*total += MIN(loss->loss.count, INT64_MAX - *total);
	losses->totals.reports[loss->loss.cause]++;
	losses->reported_until = MAX(losses->reported_until, MAX(loss->time, loss->loss.until));
}

bool losses_stopped(const struct sched *sched)
{
	const struct model *model = sched->model;

	/* Telling the time takes a switch, so a session that has only ever done that was stopped.
	 */
	if (!model->used_events)
		return model->kinds & EVENT_BIT(EVENT_SWITCH) &&
		       model->now - model->began > BEACONS_ONLY_NS;
	return sched->losses.stopped_at && sched->losses.stopped_at == sched->last_event;
}

bool loss_log_overlaps(const struct loss_log *log, int64_t from, int64_t to)
{
	struct span span;

	return series_at(&log->ends, to, &span) && (int64_t) span.payload[0] >= from;
}
