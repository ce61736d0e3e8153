#include "providers/explain/busy.h"

#include "providers/sched/running.h"

static void tick(void *self)
{
	const struct model *model = ((const struct sched *) self)->model;

	for (int32_t id = 0; model->interest.totals && id < model->cpu_count; id++) {
		struct cpu *cpu = model->cpus[id];

		if (!cpu)
			continue;

		struct series_cursor cursor =
			series_seek(&cpu->running.tenures, model->now - TICK_NS, model->now);

		for (struct span span; series_next(&cursor, &span);) {
			const struct tenure tenure = tenure_of(model, &span);

			cpu->spent.seen += tenure.known ? span.to - span.from : 0;
			cpu->spent.busy += tenure.thread ? span.to - span.from : 0;
		}
	}
}

const struct provider busy_provider = { .tick = tick };
