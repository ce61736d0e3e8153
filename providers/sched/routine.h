/*
 * The machine's short way with an event that agrees with all that is known: there is no new thread,
 * name or process in it, no loss and no long wait.
 */
#pragma once

#include "providers/sched/steps.h"

/* `thread` has the CPU, and is NULL for the idle task. */
static inline bool leaves_routinely(const struct cpu *cpu, const struct thread *thread,
				    const struct event *event)
{
	if (!thread)
		return cpu->running.known && !event->sched_switch.prev_tid;
	return thread->tid == event->sched_switch.prev_tid &&
	       (event->sched_switch.prev_pid <= 0 || event->sched_switch.prev_pid == thread->pid) &&
	       event->sched_switch.reason != SWITCH_EXITED &&
	       comm_equal(&thread->traced_comm, &event->sched_switch.prev_comm);
}

static inline bool arrives_routinely(const struct model *model, const struct thread *thread,
				     const struct event *event)
{
	if (!thread)
		return !event->sched_switch.next_tid;
	return state_is_waiting(thread->state) && thread->cpu == event->cpu &&
	       comm_equal(&thread->traced_comm, &event->sched_switch.next_comm) &&
	       !wait_is_long(model, thread);
}

static inline bool routine_switch(struct sched *sched, struct resolved_event *in)
{
	const struct model *model = sched->model;
	const struct event *event = in->event;
	struct thread *prev = in->thread = in->cpu->running.thread;
	struct thread *next = in->next =
		threads_find(&model->threads, event->sched_switch.next_tid);

	if (G_UNLIKELY(loss_log_covers(&in->cpu->losses, model->now) ||
		       !leaves_routinely(in->cpu, prev, event) ||
		       !arrives_routinely(model, next, event)))
		return false;
	if (prev) {
		note_switch_out(prev, event);
		move(sched, prev, THREAD_RUNNING, state_after_run(sched, prev), prev->cpu);
	} else {
		in->cpu->running.idle_departures = DEPARTURES_SEEN;
	}
	if (next) {
		note_switch_in(sched, next, event, next->cpu);
		enter(sched, next, THREAD_RUNNING, next->cpu);
	}
	hand_over(sched, in, false);
	return true;
}

static inline bool routine_wakeup(struct sched *sched, struct resolved_event *in)
{
	const struct event *event = in->event;
	struct thread *thread = in->thread = threads_find(&sched->model->threads, event->task.tid);

	if (G_UNLIKELY(!thread || thread->state != THREAD_BLOCKED ||
		       !comm_equal(&thread->traced_comm, &event->task.comm) ||
		       !can_follow(sched->model, event->task.target_cpu)))
		return false;
	thread->waking_at = 0;
	move(sched, thread, THREAD_BLOCKED, THREAD_WOKEN, event->task.target_cpu);
	return true;
}

/*
 * Given an event and its CPU, looks up the threads and does what machine.c would. Or else it
 * returns false, and has changed nothing. `kind` is the event's, and is best a constant.
 */
static inline bool routine_take(struct sched *sched, struct resolved_event *in,
				enum event_kind kind)
{
	switch (kind) {
	case EVENT_SWITCH:
		return routine_switch(sched, in);
	case EVENT_WAKEUP:
		return routine_wakeup(sched, in);
	case EVENT_WAKING:
		in->thread = threads_find(&sched->model->threads, in->event->task.tid);
		return in->thread && sees_wakeups(sched->model);
	case EVENT_KVM_ENTRY:
	case EVENT_KVM_EXIT:
		in->thread = in->cpu->running.thread;
		return in->thread;
	default:
		return false;
	}
}
