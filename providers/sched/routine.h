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
	return state_is_waiting(thread->state) && thread->cpu == event->cpu &&
	       comm_equal(&thread->traced_comm, &event->sched_switch.next_comm) &&
	       !wait_is_long(model, thread);
}

static inline void leave(struct sched *sched, struct model *model, const struct resolved_event *in)
{
	struct thread *thread = in->thread;

	if (SELDOM(!thread)) {
		in->cpu->running.idle_departures = DEPARTURES_SEEN;
		return;
	}
	note_switch_out(thread, in->event);

	const enum thread_state state = state_after_run(model, thread);

	if (state_is_waiting(state))
		open_wait(&sched->waits, thread);
	move(sched, model, thread, THREAD_RUNNING, state, thread->cpu);
}

static inline bool routine_switch(struct sched *sched, struct model *model,
				  struct resolved_event *in)
{
	const struct event *event = in->event;
	struct thread *next = in->next =
		threads_find(&model->threads, event->sched_switch.next_tid);

	in->thread = in->cpu->running.thread;
	if (SELDOM(loss_log_covers(&in->cpu->losses, model->now)) ||
	    SELDOM(!leaves_routinely(in->cpu, in->thread, event)))
		return false;
	if (!next) {
		if (event->sched_switch.next_tid)
			return false;
		leave(sched, model, in);
		hand_over(model, in, false);
		return true;
	}
	if (SELDOM(!arrives_routinely(model, next, event)))
		return false;
	leave(sched, model, in);
	note_switch_in(model, next, event, next->cpu);
	move(sched, model, next, next->state, THREAD_RUNNING, next->cpu);
	hand_over(model, in, false);
	return true;
}

static inline bool routine_wakeup(struct sched *sched, struct model *model,
				  struct resolved_event *in)
{
	const struct event *event = in->event;
	struct thread *thread = in->thread = threads_find(&model->threads, event->task.tid);
	const struct cpu *target = model_cpu(model, event->task.target_cpu);

	if (SELDOM(!thread) || SELDOM(thread->state != THREAD_BLOCKED) ||
	    SELDOM(!comm_equal(&thread->traced_comm, &event->task.comm)) || SELDOM(!target) ||
	    SELDOM(loss_log_covers(&target->losses, model->now)))
		return false;
	thread->waking_at = 0;
	open_wait(&sched->waits, thread);
	move(sched, model, thread, THREAD_BLOCKED, THREAD_WOKEN, event->task.target_cpu);
	return true;
}

/*
 * Given an event and its CPU, looks up the threads and does what machine.c would. Or else it
 * returns false, and has changed nothing. `kind` is the event's, and is best a constant.
 */
static inline bool routine_take(struct sched *sched, struct model *model, struct resolved_event *in,
				enum event_kind kind)
{
	switch (kind) {
	case EVENT_SWITCH:
		return routine_switch(sched, model, in);
	case EVENT_WAKEUP:
		return routine_wakeup(sched, model, in);
	case EVENT_WAKING:
		in->thread = threads_find(&model->threads, in->event->task.tid);
		return in->thread && sees_wakeups(model);
	case EVENT_KVM_ENTRY:
	case EVENT_KVM_EXIT:
		in->thread = in->cpu->running.thread;
		return in->thread;
	default:
		return false;
	}
}
