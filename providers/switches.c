#include "providers/host.h"

/* With fewer events than this since a loss began, their mix says nothing. */
#define SAMPLE_EVENTS 16
/* In a trace that is mostly other events, those may be all that was lost. */
#define USED_TENTHS 5

static void on_switch(struct host *host, const struct step *step)
{
	(void) host;
	step->cpu->switches.total++;
}

void switches_expect_lost(const struct host *host, struct cpu *cpu, const struct event *loss)
{
	struct cpu_switches *switches = &cpu->switches;
	/* Events that are not used have no CPU here. Tenths are the same however batches fall. */
	const uint64_t used_tenths = MIN(10, 10 * host->used_events / MAX(host->trace_events, 1));

	if (loss->loss.cause != LOSS_EVENTS || !loss->loss.count || used_tenths < USED_TENTHS ||
	    loss->loss.until <= host->now)
		return;
	/* Losses that follow one another share their sample. */
	if (host->now - switches->lost.until > TICK_NS) {
		switches->lost.from = host->now;
		switches->lost.total_before = switches->total;
		switches->lost.events_before = switches->events;
	}
	switches->lost.until = loss->loss.until;
	switches->lost.events_per_ns = (double) loss->loss.count * (double) used_tenths / 10 /
				       (double) (loss->loss.until - host->now);
}

/* Returns how many switches the tick that ends now has lost, or -1 if there is no telling. */
static double reckon_lost(const struct cpu *cpu, int64_t now)
{
	const struct cpu_switches *switches = &cpu->switches;
	const uint64_t sample = switches->events - switches->lost.events_before;
	const int64_t overlap =
		MIN(now, switches->lost.until) - MAX(now - TICK_NS, switches->lost.from);

	if (switches->lost.until != cpu->losses.until || sample < SAMPLE_EVENTS)
		return -1;
	return switches->lost.events_per_ns * (double) MAX(overlap, 0) *
	       (double) (switches->total - switches->lost.total_before) / (double) sample;
}

static void close_tick(struct cpu *cpu, int64_t now)
{
	struct cpu_switches *switches = &cpu->switches;
	uint32_t *slot = &switches->recent[now / TICK_NS % TICKS_PER_S];
	double count = (double) (switches->total - switches->total_at_tick);

	if (cpu->losses.until > now - TICK_NS) {
		const double lost = reckon_lost(cpu, now);

		*(lost < 0 ? &switches->blind_at : &switches->estimated_at) = now;
		count += MAX(lost, 0);
	}
	switches->total_at_tick = switches->total;
	switches->last_tick = (uint32_t) MIN(count, UINT32_MAX);
	switches->last_second += (uint64_t) switches->last_tick - *slot;
	*slot = switches->last_tick;
}

static void tick(struct host *host)
{
	for (int32_t id = 0; id < host->cpu_count; id++)
		if (host->cpus[id])
			close_tick(host->cpus[id], host->now);
}

/* Time may jump across a loss of everything, which would leave old ticks in the last second. */
static void lose(struct host *host, struct cpu *cpu, bool user_space)
{
	for (int32_t id = 0; !cpu && !user_space && id < host->cpu_count; id++) {
		if (!host->cpus[id])
			continue;

		struct cpu_switches *switches = &host->cpus[id]->switches;

		memset(switches->recent, 0, sizeof(switches->recent));
		switches->last_second = 0;
		switches->total_at_tick = switches->total;
	}
}

const struct provider switches_provider = {
	.on = { [EVENT_SWITCH] = on_switch },
	.tick = tick,
	.lose = lose,
};

uint64_t switches_between(const struct cpu *cpu, int64_t from, int64_t to)
{
	struct series_cursor cursor = series_seek(&cpu->running.tenures, from, to);
	struct span span;
	uint64_t count = 0;

	while (series_next(&cursor, &span))
		count += span.entered && tenure_of(&span).switched;
	return count;
}
