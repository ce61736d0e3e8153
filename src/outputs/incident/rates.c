#include "src/outputs/incident/rates.h"

#define BLIND UINT32_MAX

static size_t slot_of(int64_t tick)
{
	return (size_t) (tick / TICK_NS % RATE_TICKS);
}

void rates_note(struct rates *rates, const struct host *host)
{
	const size_t slot = slot_of(host->now);

	if (host->now % TICK_NS)
		return;
	if (host->cpu_count > rates->cpu_count) {
		rates->switches = g_realloc_n(rates->switches, (gsize) host->cpu_count,
					      sizeof(*rates->switches));
		memset(rates->switches + rates->cpu_count, 0,
		       (size_t) (host->cpu_count - rates->cpu_count) * sizeof(*rates->switches));
		rates->cpu_count = host->cpu_count;
	}
	rates->ticks[slot] = host->now;
	for (int32_t id = 0; id < host->cpu_count; id++) {
		const struct cpu *cpu = host->cpus[id];

		if (cpu)
			rates->switches[id][slot] = cpu->switches.blind_at == host->now
							    ? BLIND
							    : cpu->switches.last_tick;
	}
}

void rates_release(struct rates *rates)
{
	g_free(rates->switches);
}

int64_t rates_at(const struct rates *rates, int32_t cpu, int64_t tick)
{
	const size_t slot = slot_of(tick);
	const int32_t end = cpu == ID_UNKNOWN ? rates->cpu_count : cpu + 1;
	int64_t sum = 0;

	if (rates->ticks[slot] != tick || end > rates->cpu_count)
		return -1;
	for (int32_t id = MAX(cpu, 0); id < end; id++) {
		if (rates->switches[id][slot] == BLIND)
			return -1;
		sum += rates->switches[id][slot];
	}
	return sum * TICKS_PER_S;
}
