/*
 * The changes of state that machine.c and routine.h share. Their callers have made every check.
 * `model` is the scheduler's, and is passed so that it need not be loaded again and again.
 */
#pragma once

#include "providers/sched/loss.h"
#include "providers/sched/running.h"
#include "providers/sched/status.h"

static inline void emit(const struct sched *sched, enum transition_kind kind, struct thread *thread)
{
	sched->subscriber(sched->context, &(struct transition){ .kind = kind, .thread = thread });
}

static inline void open_wait(struct waits *waits, struct thread *thread)
{
	if (SELDOM(!thread->listed)) {
		thread->listed = true;
		g_ptr_array_add(waits->listed, thread);
	}
}

/* Call open_wait() first for a wait. `left` is its present state, and is best a constant. */
static inline void move(const struct sched *sched, struct model *model, struct thread *thread,
			enum thread_state left, enum thread_state state, int32_t cpu)
{
	const int64_t now = model->now;

	thread->spent[left] += now - thread->since;
	thread->state = state;
	thread->since = now;
	thread->cpu = cpu;
	status_record(&model->history, thread, now);
	if (SELDOM(thread->followed))
		emit(sched, TRANSITION_STATE, thread);
}

/* A wait that begins with an early waking is in doubt: see status.c. */
static inline enum thread_state state_after_run(const struct model *model,
						const struct thread *thread)
{
	if (!reason_is_sleep(thread->last_reason))
		return THREAD_PREEMPTED;
	return SELDOM(thread->waking_at) && thread->waking_at >= thread->since &&
			       model->now - thread->waking_at <= EARLY_WAKING_NS
		       ? THREAD_WOKEN
		       : THREAD_BLOCKED;
}

static inline void note_switch_out(struct thread *thread, const struct event *event)
{
	thread->priority = event->sched_switch.prev_priority;
	thread->departures = DEPARTURES_SEEN;
	thread->last_reason = event->sched_switch.reason;
}

static inline void note_switch_in(const struct model *model, struct thread *thread,
				  const struct event *event, int32_t cpu)
{
	if (SELDOM(thread->last_run_cpu != cpu)) {
		if (thread->last_run_cpu != ID_UNKNOWN)
			thread->moved_at = model->now;
		thread->last_run_cpu = cpu;
	}
	thread->priority = event->sched_switch.next_priority;
	thread->slices++;
}

/* The CPU's own part of a switch. */
static inline void hand_over(struct model *model, const struct resolved_event *in, bool lossy)
{
	struct cpu *cpu = in->cpu;

	cpu->ends_at = INT64_MAX; /* if a stream has ended, it was another channel's */
	cpu->switches++;
	cpu->running.last_tid = in->event->sched_switch.next_tid;
	running_set(model, cpu, in->next, TENURE_SWITCHED | (lossy ? 0 : TENURE_KNOWN));
}

/* Whether the thread's wait, if it ends now, is to be listed. */
static inline bool wait_is_long(const struct model *model, const struct thread *thread)
{
	const int64_t length = model->now - thread->since;

	return length > model->interest.long_wait ||
	       (length > model->interest.long_vcpu_wait && thread_is_vcpu(thread));
}

/* Otherwise a wait begins at the waking. */
static inline bool sees_wakeups(const struct model *model)
{
	return model->kinds & EVENT_BIT(EVENT_WAKEUP);
}
