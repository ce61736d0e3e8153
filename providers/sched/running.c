#include "providers/sched/running.h"

#include <stdio.h>

_Static_assert(2 * THREAD_LIMIT <= 1 << (HISTORY_VALUE_BITS - TENURE_FLAG_BITS), "a ref fits");

void running_disbelieve(struct model *model, struct cpu *cpu)
{
	if (!cpu->running.known)
		return;
	cpu->running.known = false;
	cpu->running.thread = NULL;
	/* A second entry at the same time overrides the first, and leaves its switch counted. */
	series_append(&model->history, &cpu->running.tenures, cpu->running.since, 0);
}

struct tenure tenure_of(const struct model *model, const struct span *span)
{
	const thread_ref ref = span->value >> TENURE_FLAG_BITS;
	const struct thread *thread = threads_deref(&model->threads, ref, span->from);

	return (struct tenure){ thread, span->value & TENURE_KNOWN && (thread || !ref),
				span->value & TENURE_SWITCHED };
}

struct tenure running_at(const struct model *model, const struct cpu *cpu, int64_t time)
{
	struct span span = { 0 };

	series_at(&cpu->running.tenures, time, &span);
	return tenure_of(model, &span);
}

uint64_t running_switches(const struct cpu *cpu, int64_t from, int64_t to)
{
	struct series_cursor cursor = series_seek(&cpu->running.tenures, from, to);
	struct span span;
	uint64_t count = 0;

	while (series_next(&cursor, &span))
		count += span.entered && span.value & TENURE_SWITCHED;
	return count;
}

struct comm running_comm(const struct thread *thread, int32_t cpu, int64_t time)
{
	struct comm comm = { 0 };

	if (thread)
		return thread_comm_at(thread, time);
	snprintf(comm.text, sizeof(comm.text), "swapper/%u", (uint16_t) cpu);
	return comm;
}
