#include "providers/host.h"

#define BEACONS_ONLY_NS (3 * NS_PER_S)

static void log_loss(struct history *history, struct loss_log *log, int64_t from, int64_t until)
{
	log->last_begin = MAX(log->last_begin, from);
	log->until = MAX(log->until, until);
	*series_append_with(history, &log->ends, log->last_begin, 0, 1) = (uint64_t) log->until;
}

void losses_record(struct host *host, struct cpu *cpu, bool user_space, int64_t from, int64_t until)
{
	struct losses *losses = &host->losses;

	log_loss(&host->history, user_space ? &losses->user_space : &losses->kernel, from, until);
	if (user_space)
		return;
	if (cpu)
		log_loss(&host->history, &cpu->losses, from, until);
	for (int32_t id = 0; !cpu && id < host->cpu_count; id++)
		if (host->cpus[id])
			log_loss(&host->history, &host->cpus[id]->losses, from, until);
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

void losses_release(struct host *host)
{
	series_release(&host->history, &host->losses.kernel.ends);
	series_release(&host->history, &host->losses.user_space.ends);
	for (int32_t id = 0; id < host->cpu_count; id++)
		if (host->cpus[id])
			series_release(&host->history, &host->cpus[id]->losses.ends);
}

bool losses_stopped(const struct host *host)
{
	/* Sending beacons takes a switch, so a session that has only ever sent those was stopped.
	 */
	if (!host->used_events)
		return host->event_kinds & EVENT_BIT(EVENT_SWITCH) &&
		       host->now - host->began > BEACONS_ONLY_NS;
	return host->losses.stopped_at && host->losses.stopped_at == host->last_event;
}

bool loss_log_overlaps(const struct loss_log *log, int64_t from, int64_t to)
{
	struct span span;

	return series_at(&log->ends, to, &span) && (int64_t) span.payload[0] >= from;
}
