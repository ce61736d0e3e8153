#include "providers/switches.h"

/* With fewer events than this since a loss began, their mix says nothing. */
#define SAMPLE_EVENTS 16
/* In a trace that is mostly other events, those may be all that was lost. */
#define USED_TENTHS 5
/* In `ticks`. Any higher count is cut to just below it. */
#define BLIND ((1U << HISTORY_VALUE_BITS) - 1)

void switches_init(struct switches *switches, struct model *model)
{
	*switches = (struct switches){ model, g_ptr_array_new_with_free_func(g_free), 0 };
}

static struct cpu_switches *counts_for(struct switches *switches, const struct cpu *cpu)
{
	while (switches->cpus->len <= (guint) cpu->id)
		g_ptr_array_add(switches->cpus, g_new0(struct cpu_switches, 1));
	return switches->cpus->pdata[cpu->id];
}

/*
 * A storm that overflows the buffers hides its own switches. The tracer does count what it drops,
 * so spread that count over the loss, at the share of switches among the events that got through.
 */
static void on_lost_events(void *self, const struct resolved_event *in)
{
	const struct model *model = ((struct switches *) self)->model;
	const struct event *event = in->event;
	/* Events that are not used have no CPU here. Tenths are the same however batches fall. */
	const uint64_t used_tenths = MIN(10, 10 * model->used_events / MAX(model->trace_events, 1));

	if (!in->cpu || event->loss.user_space || event->loss.cause != LOSS_EVENTS ||
	    !event->loss.count || used_tenths < USED_TENTHS || event->loss.until <= model->now)
		return;

	struct cpu_switches *counts = counts_for(self, in->cpu);

	/* Losses that follow one another share their sample. */
	if (model->now - counts->lost.until > TICK_NS) {
		counts->lost.from = model->now;
		counts->lost.switches_before = in->cpu->switches;
		counts->lost.events_before = in->cpu->events;
	}
	counts->lost.until = event->loss.until;
	counts->lost.events_per_ns = (double) event->loss.count * (double) used_tenths / 10 /
				     (double) (event->loss.until - model->now);
}

/* Returns how many switches the tick that ends now has lost, or -1 if there is no telling. */
static double reckon_lost(const struct cpu_switches *counts, const struct cpu *cpu, int64_t now)
{
	const uint64_t sample = cpu->events - counts->lost.events_before;
	const int64_t overlap =
		MIN(now, counts->lost.until) - MAX(now - TICK_NS, counts->lost.from);

	if (counts->lost.until != cpu->losses.until || sample < SAMPLE_EVENTS)
		return -1;
	return counts->lost.events_per_ns * (double) MAX(overlap, 0) *
	       (double) (cpu->switches - counts->lost.switches_before) / (double) sample;
}

static void close_tick(struct cpu_switches *counts, const struct cpu *cpu, int64_t now)
{
	uint32_t *slot = &counts->recent[now / TICK_NS % TICKS_PER_S];
	double count = (double) (cpu->switches - counts->seen_at_tick);

	if (cpu->losses.until > now - TICK_NS) {
		const double lost = reckon_lost(counts, cpu, now);

		*(lost < 0 ? &counts->blind_at : &counts->estimated_at) = now;
		count += MAX(lost, 0);
	}
	counts->seen_at_tick = cpu->switches;
	counts->last_tick = (uint32_t) MIN(count, UINT32_MAX);
	counts->last_second += (uint64_t) counts->last_tick - *slot;
	*slot = counts->last_tick;
}

static void record(struct model *model, struct cpu_switches *counts, int64_t time, uint32_t value)
{
	if (value != counts->recorded)
		series_append(&model->history, &counts->ticks, time, value);
	counts->recorded = value;
}

static void tick(void *self)
{
	struct switches *switches = self;
	struct model *model = switches->model;

	for (const struct cpu *cpu = NULL; (cpu = model_next_cpu(model, cpu));) {
		struct cpu_switches *counts = counts_for(switches, cpu);

		if (switches->ticked_at && switches->ticked_at < model->now - TICK_NS)
			record(model, counts, switches->ticked_at + TICK_NS, BLIND);
		close_tick(counts, cpu, model->now);
		record(model, counts, model->now,
		       counts->blind_at == model->now ? BLIND : MIN(counts->last_tick, BLIND - 1));
	}
	switches->ticked_at = model->now;
}

/* Time may jump across a loss of everything, which would leave old ticks in the last second. */
static void on_loss(void *self, const struct transition *change)
{
	struct switches *switches = self;

	if (change->cpu || change->user_space)
		return;
	for (const struct cpu *cpu = NULL; (cpu = model_next_cpu(switches->model, cpu));) {
		struct cpu_switches *counts = counts_for(switches, cpu);

		memset(counts->recent, 0, sizeof(counts->recent));
		counts->last_second = 0;
		counts->seen_at_tick = cpu->switches;
	}
}

static void release(void *self)
{
	struct switches *switches = self;

	for (guint id = 0; id < switches->cpus->len; id++)
		series_release(&switches->model->history,
			       &((struct cpu_switches *) switches->cpus->pdata[id])->ticks);
	g_ptr_array_unref(switches->cpus);
}

const struct provider switches_provider = {
	.on_event = { [EVENT_LOSS] = on_lost_events },
	.on_transition = { [TRANSITION_LOSS] = on_loss },
	.tick = tick,
	.release = release,
};

const struct cpu_switches *switches_of(const struct switches *switches, int32_t cpu)
{
	static const struct cpu_switches none;

	return (guint) cpu < switches->cpus->len ? switches->cpus->pdata[cpu] : &none;
}

bool switches_are_blind(const struct switches *switches, int32_t cpu)
{
	const int64_t blind_at = switches_of(switches, cpu)->blind_at;

	return blind_at && blind_at > switches->model->now - NS_PER_S;
}

int64_t switches_rate_at(const struct switches *switches, int32_t cpu, int64_t tick)
{
	const int32_t end = cpu == ID_UNKNOWN ? (int32_t) switches->cpus->len : cpu + 1;
	int64_t sum = 0;

	if (tick > switches->ticked_at)
		return -1;
	for (int32_t id = MAX(cpu, 0); id < end; id++) {
		struct span span = { 0 };

		series_at(&switches_of(switches, id)->ticks, tick, &span);
		if (span.value == BLIND)
			return -1;
		sum += span.value;
	}
	return sum * TICKS_PER_S;
}
