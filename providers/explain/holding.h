/* Who had a CPU while a thread waited for it, a part at a time. */
#pragma once

#include "providers/model/model.h"

/* A part of a wait, and who had the CPU in it. */
struct holding {
	const struct thread *thread; /* NULL unless the kind is that of a thread */
	enum culprit_kind kind;
	int32_t cpu;
	int64_t ns;
};

/*
 * The first member of a struct of the caller's. What does not count is left out altogether. It goes
 * by the thread and the kind alone.
 */
struct holder_filter {
	bool (*counts)(struct holder_filter *filter, const struct holding *holding);
	const void *
		key; /* not NULL. Within a tick, filters with the same one give the same verdicts */
};

/* `holder` is NULL for the idle task, and `victim` if nobody waited. */
static inline enum culprit_kind holder_kind(const struct thread *holder,
					    const struct thread *victim, int64_t time)
{
	if (!holder)
		return CULPRIT_IDLE_CPU;
	if (victim && victim->guest && victim->guest->pid == holder->pid &&
	    thread_was_vcpu(victim, time))
		return CULPRIT_SAME_VM;
	return thread_was_vcpu(holder, time) ? CULPRIT_OTHER_VM : CULPRIT_HOST_TASK;
}
