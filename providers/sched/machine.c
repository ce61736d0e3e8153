#include "providers/sched/machine.h"

#include "providers/model/kvm.h"
#include "providers/sched/steps.h"

void sched_init(struct sched *sched)
{
	sched->waits.listed = g_ptr_array_new();
	sched->waits.ended = g_array_new(FALSE, FALSE, sizeof(struct ended_wait));
}

void sched_release(struct sched *sched)
{
	g_ptr_array_unref(sched->waits.listed);
	g_array_unref(sched->waits.ended);
	series_release(&sched->model->history, &sched->losses.kernel.ends);
	series_release(&sched->model->history, &sched->losses.user_space.ends);
}

void sched_drop_past_waiters(struct sched *sched)
{
	GPtrArray *listed = sched->waits.listed;
	gint kept = 0;

	for (guint i = 0; i < listed->len; i++) {
		struct thread *thread = listed->pdata[kept] = listed->pdata[i];

		thread->listed = state_is_waiting(thread->state);
		kept += thread->listed;
	}
	g_ptr_array_set_size(listed, kept);
}

static void enter(struct sched *sched, struct thread *thread, enum thread_state state, int32_t cpu)
{
	if (state_is_waiting(state))
		open_wait(&sched->waits, thread);
	move(sched, sched->model, thread, thread->state, state, cpu);
}

/* An event has shown that the thread has been in this state, and not in the one it seemed to be. */
static void correct(struct sched *sched, struct thread *thread, enum thread_state state)
{
	thread->state = state;
	status_amend(&sched->model->history, thread,
		     state == THREAD_UNKNOWN ? ID_UNKNOWN : thread->cpu);
	if (thread->followed)
		emit(sched, TRANSITION_CORRECTED, thread);
}

/* An event has contradicted the thread's state: the time in it so far becomes unknown. */
static void disbelieve(struct sched *sched, struct thread *thread)
{
	if (thread->state == THREAD_RUNNING)
		running_disbelieve(sched->model, sched->model->cpus[thread->cpu]);
	if (thread->state != THREAD_UNKNOWN && thread->state != THREAD_EXITED)
		correct(sched, thread, THREAD_UNKNOWN);
}

/* From now on the thread's state is unknown. */
static void lose_track(struct sched *sched, struct thread *thread)
{
	if (status_now(sched, thread).state == THREAD_UNKNOWN)
		disbelieve(sched, thread);
	else if (thread->state != THREAD_EXITED)
		enter(sched, thread, THREAD_UNKNOWN, thread->cpu);
}

static void end_life(struct sched *sched, struct thread *thread)
{
	if (thread->state == THREAD_EXITED)
		return;
	enter(sched, thread, THREAD_EXITED, thread->cpu);
	emit(sched, TRANSITION_PROGRAM_ENDED, thread);
	threads_retire(&sched->model->threads, thread, sched->model->now);
}

/* Returns the new thread that the tid belongs to, whether or not the old one was seen to exit. */
static struct thread *begin_life(struct sched *sched, struct thread *old)
{
	if (old->state == THREAD_UNKNOWN && !old->comm.text[0])
		return old;
	disbelieve(sched, old);
	end_life(sched, old);

	struct thread *thread = threads_add(&sched->model->threads, old->tid, sched->model->now);

	thread->free_is_stale = old->exiting;
	return thread;
}

static void take_pid(const struct sched *sched, struct thread *thread, int32_t pid)
{
	if (pid <= 0 || pid == thread->pid)
		return;
	thread->pid = pid;
	emit(sched, TRANSITION_PROCESS, thread);
}

/* Before Linux 6.4 such workers are processes of their own, as a fork or a statedump has told. */
static void find_workers_process(const struct sched *sched, struct thread *thread,
				 const struct thread *creator)
{
	if (thread->pid != ID_UNKNOWN || model_lacks(sched->model, EVENT_BIT(EVENT_FORK)))
		return;

	const int32_t tid = kvm_worker_owner(&thread->comm, creator ? creator->tid : ID_UNKNOWN);
	const struct thread *owner = threads_find(&sched->model->threads, tid);

	if (owner && owner->pid != ID_UNKNOWN)
		take_pid(sched, thread, owner->pid);
	else if (guests_find(&sched->model->guests, tid))
		take_pid(sched, thread, tid);
}

/* False if that is no name, or the one that it has. */
static bool set_name(struct sched *sched, struct thread *thread, const struct comm *traced)
{
	const struct comm comm = comm_trim(traced);

	thread->traced_comm = *traced;
	if (!comm.text[0] || comm_equal(&thread->comm, &comm))
		return false;
	threads_rename(&sched->model->threads, thread, &comm, sched->model->now);
	return true;
}

static void take_name(struct sched *sched, struct thread *thread, const struct comm *traced)
{
	if (comm_equal(&thread->traced_comm, traced) || !set_name(sched, thread, traced))
		return;
	find_workers_process(sched, thread, NULL);
	emit(sched, TRANSITION_RENAMED, thread);
}

/* Does something to the CPU's running thread, and to each that waits for it. */
static void for_threads_on(struct sched *sched, const struct cpu *cpu,
			   void (*change)(struct sched *sched, struct thread *thread))
{
	if (cpu->running.thread)
		change(sched, cpu->running.thread);
	sched_drop_past_waiters(sched);
	for (guint i = 0; i < sched->waits.listed->len; i++) {
		struct thread *thread = sched->waits.listed->pdata[i];

		if (thread->cpu == cpu->id)
			change(sched, thread);
	}
}

/* No tracepoint fires on a CPU that is offline, so its trace ends in the thread that stopped it. */
static bool was_offline(const struct cpu *cpu)
{
	return cpu->running.thread && !strncmp(cpu->running.thread->comm.text, "migration/", 10);
}

/* The CPU ran something other than was thought, so nothing about it since then holds. */
static void on_mismatch(struct sched *sched, struct cpu *cpu)
{
	if (!was_offline(cpu)) {
		sched->losses.mismatches++;
		*running_departures(cpu) = DEPARTURES_MISSING;
	}
	losses_record(sched, cpu, false, cpu->running.since, sched->model->now);
	for_threads_on(sched, cpu, disbelieve);
	running_disbelieve(sched->model, cpu);
}

static void switch_out(struct sched *sched, struct resolved_event *in, bool lossy)
{
	const enum switch_reason reason = in->event->sched_switch.reason;
	struct thread *thread = in->thread;

	if (thread != in->cpu->running.thread) {
		if (thread->state == THREAD_EXITED && reason != SWITCH_EXITED)
			thread = in->thread = begin_life(sched, thread);
		disbelieve(sched, thread);
	}
	if (thread->state == THREAD_EXITED)
		return;
	take_pid(sched, thread, in->event->sched_switch.prev_pid);
	take_name(sched, thread, &in->event->sched_switch.prev_comm);
	note_switch_out(thread, in->event);
	if (reason == SWITCH_EXITED)
		end_life(sched, thread);
	else
		enter(sched, thread, lossy ? THREAD_UNKNOWN : state_after_run(sched->model, thread),
		      in->cpu->id);
}

static void end_wait(struct sched *sched, struct thread *thread, int32_t cpu)
{
	if (cpu != thread->cpu && model_lacks(sched->model, EVENT_BIT(EVENT_MIGRATE)))
		status_amend(&sched->model->history, thread, ID_UNKNOWN);
	/* It turned up elsewhere, so it may have run on the way, in the events that were lost. */
	if (cpu != thread->cpu && sched->losses.kernel.until > thread->since) {
		disbelieve(sched, thread);
	} else if (wait_is_long(sched->model, thread)) {
		const struct ended_wait wait = { thread->ref, thread->since, sched->model->now };

		if (sched->waits.ended->len < ENDED_WAIT_LIMIT || thread_is_vcpu(thread))
			g_array_append_val(sched->waits.ended, wait);
		else
			sched->waits.unjudged++;
	}
}

static void switch_in(struct sched *sched, struct resolved_event *in, bool lossy)
{
	const int32_t cpu = in->cpu->id;
	struct thread *thread = in->next;

	/* Only a switch from a tid to itself can have renewed it since it was looked up. */
	if (thread->later)
		thread = in->next = thread->later;
	if (state_is_waiting(thread->state))
		end_wait(sched, thread, cpu);
	else if (thread->state == THREAD_RUNNING)
		on_mismatch(sched, sched->model->cpus[thread->cpu]);
	else if (thread->state == THREAD_EXITED)
		thread = in->next = begin_life(sched, thread);
	take_name(sched, thread, &in->event->sched_switch.next_comm);
	note_switch_in(sched->model, thread, in->event, cpu);
	enter(sched, thread, lossy ? THREAD_UNKNOWN : THREAD_RUNNING, cpu);
}

static void on_switch(struct sched *sched, struct resolved_event *in)
{
	struct cpu *cpu = in->cpu;
	/* While events are being lost, the switch after this one may be among them. */
	const bool lossy = loss_log_covers(&cpu->losses, sched->model->now);

	if (cpu->running.known && cpu->running.thread != in->thread)
		on_mismatch(sched, cpu);
	if (in->thread)
		switch_out(sched, in, lossy);
	else
		cpu->running.idle_departures = DEPARTURES_SEEN;
	if (in->next)
		switch_in(sched, in, lossy);
	hand_over(sched->model, in, lossy);
}

/* Whether a wait on that CPU could be followed to its end. */
static bool can_follow(const struct model *model, int32_t id)
{
	const struct cpu *cpu = model_cpu(model, id);

	return cpu ? !loss_log_covers(&cpu->losses, model->now)
		   : id >= ID_UNKNOWN && id < CPU_LIMIT;
}

/* What a wake-up says about a thread that seemed to be waiting already. Mostly, nothing. */
static void wake_waiting(struct sched *sched, struct thread *thread, enum event_kind kind)
{
	const struct cpu *cpu = model_cpu(sched->model, thread->cpu);
	/* The waking before its switch-out only cut short an earlier sleep. */
	const bool slept = thread->state == THREAD_WOKEN && thread->waking_at;
	/* A quota also keeps a thread off an idle CPU, but nothing wakes it from that. */
	const bool thawed = thread->state == THREAD_PREEMPTED &&
			    thread->last_reason == SWITCH_RUNNABLE_OR_FROZEN && cpu &&
			    cpu->running.known && !cpu->running.thread &&
			    sched->model->now - thread->since > EARLY_WAKING_NS;

	if (slept || thawed)
		correct(sched, thread, THREAD_BLOCKED);
	/* A wait that is in doubt has probably ended unseen. */
	else if (kind != EVENT_WAKEUP_NEW && status_now(sched, thread).state == THREAD_UNKNOWN)
		disbelieve(sched, thread);
}

static void on_wakeup(struct sched *sched, struct resolved_event *in)
{
	struct thread *thread = in->thread;
	const int32_t cpu = in->event->task.target_cpu;

	if (state_is_waiting(thread->state))
		wake_waiting(sched, thread, in->event->kind);
	if (thread->state == THREAD_RUNNING || state_is_waiting(thread->state) ||
	    thread->state == THREAD_EXITED)
		return;
	take_name(sched, thread, &in->event->task.comm);
	thread->waking_at = 0;
	if (can_follow(sched->model, cpu))
		enter(sched, thread, THREAD_WOKEN, cpu);
	else
		lose_track(sched, thread);
}

static void on_waking(struct sched *sched, struct resolved_event *in)
{
	if (sees_wakeups(sched->model))
		return;
	if (in->thread->state == THREAD_RUNNING)
		in->thread->waking_at = sched->model->now;
	else
		on_wakeup(sched, in);
}

static void on_wakeup_new(struct sched *sched, struct resolved_event *in)
{
	if (in->thread->state == THREAD_EXITED)
		in->thread = begin_life(sched, in->thread);
	on_wakeup(sched, in);
	find_workers_process(sched, in->thread, in->cpu->running.thread);
}

static void on_migrate(struct sched *sched, struct resolved_event *in)
{
	if (!state_is_waiting(in->thread->state))
		return;
	if (!can_follow(sched->model, in->event->task.target_cpu)) {
		lose_track(sched, in->thread);
		return;
	}
	in->thread->cpu = in->event->task.target_cpu;
	status_record(&sched->model->history, in->thread, sched->model->now);
}

static void on_fork(struct sched *sched, struct resolved_event *in)
{
	struct thread *child = in->thread = begin_life(sched, in->thread);

	take_pid(sched, child, in->event->task.pid);
	set_name(sched, child, &in->event->task.comm);
	enter(sched, child,
	      model_lacks(sched->model, EVENT_BIT(EVENT_WAKEUP_NEW)) ? THREAD_UNKNOWN
								     : THREAD_FORKED,
	      ID_UNKNOWN);
}

static void on_exec(struct sched *sched, struct resolved_event *in)
{
	const char *path = event_text_of(in->batch, in->event->exec.filename);
	const char *slash = strrchr(path, '/');
	const struct comm comm = comm_from(slash ? slash + 1 : path);
	struct thread *before = in->cpu->running.thread;

	/* A thread that is not its process's first takes over the first one's tid. */
	if (before && before != in->thread && before->tid == in->event->exec.old_tid) {
		end_life(sched, before);
		in->thread = begin_life(sched, in->thread);
		enter(sched, in->thread, THREAD_RUNNING, in->cpu->id);
		in->cpu->running.last_tid = in->thread->tid;
		running_set(sched->model, in->cpu, in->thread, TENURE_KNOWN);
	} else if (in->thread->state == THREAD_EXITED) {
		in->thread = begin_life(sched, in->thread);
	}
	emit(sched, TRANSITION_PROGRAM_ENDED, in->thread);
	take_pid(sched, in->thread, in->thread->tid);
	take_name(sched, in->thread, &comm);
}

/* The last switch-out comes later, and ends the thread's life, unless it cannot be seen. */
static void on_exit_event(struct sched *sched, struct resolved_event *in)
{
	struct thread *thread = in->thread;

	if (thread->state == THREAD_EXITED)
		return;
	thread->exiting = true;
	take_name(sched, thread, &in->event->task.comm);
	if (thread->state != THREAD_RUNNING) {
		disbelieve(sched, thread);
		end_life(sched, thread);
	}
}

static void on_free(struct sched *sched, struct resolved_event *in)
{
	struct thread *thread = in->thread;

	if (thread->free_is_stale && thread->state != THREAD_EXITED) {
		thread->free_is_stale = false;
		return;
	}
	thread->exiting = false;
	if (thread->state != THREAD_BLOCKED)
		disbelieve(sched, thread);
	end_life(sched, thread);
}

/* The statedump's own `status` is unreliable, so it gives only the name and the process. */
static void on_dump(struct sched *sched, struct resolved_event *in)
{
	if (in->thread->state == THREAD_EXITED)
		return;
	take_pid(sched, in->thread, in->event->task.pid);
	take_name(sched, in->thread, &in->event->task.comm);
}

static void on_facts(struct sched *sched, struct resolved_event *in)
{
	on_dump(sched, in);
	if (in->event->task.priority && in->thread->state != THREAD_EXITED)
		in->thread->priority = in->event->task.priority;
}

/* A process's first thread has its number. One that hogs a CPU may give no other sign of that. */
static void on_process(struct sched *sched, struct resolved_event *in)
{
	struct thread *first = threads_find(&sched->model->threads, in->event->process.pid);

	if (first && first->pid == ID_UNKNOWN && first->state != THREAD_EXITED)
		take_pid(sched, first, first->tid);
}

/* False if the CPU is known to run something else. */
static bool adopt_running(struct sched *sched, struct thread *thread, struct cpu *cpu)
{
	if (cpu->running.known)
		return false;
	cpu->events++;
	cpu->running.last_tid = thread->tid;
	thread->last_run_cpu = cpu->id;
	running_set(sched->model, cpu, thread, TENURE_KNOWN);
	return true;
}

/* It was read at some moment just before, so it only fills in what no event has told. */
static void on_state(struct sched *sched, struct resolved_event *in)
{
	struct thread *thread = in->thread;
	const enum found_state found = in->event->task.state;
	struct cpu *cpu = model_cpu(sched->model, in->event->task.target_cpu);

	sched->last_event = sched->model->now; /* unlike the inventory, it is the tracer's word */
	if (!cpu)
		cpu = model_add_cpu(sched->model, in->event->task.target_cpu);
	if (thread->state != THREAD_UNKNOWN || !cpu || !can_follow(sched->model, cpu->id))
		return;
	if (found == FOUND_RUNNING && adopt_running(sched, thread, cpu)) {
		enter(sched, thread, THREAD_RUNNING, cpu->id);
	} else if (found == FOUND_WAITING) {
		thread->last_reason = SWITCH_RUNNABLE;
		enter(sched, thread, THREAD_PREEMPTED, cpu->id);
	} else if (found == FOUND_BLOCKED || found == FOUND_UNINTERRUPTIBLE) {
		thread->last_reason =
			found == FOUND_BLOCKED ? SWITCH_BLOCKED : SWITCH_UNINTERRUPTIBLE;
		enter(sched, thread, THREAD_BLOCKED, cpu->id);
	}
}

void (*const sched_handlers[EVENT_KIND_COUNT])(struct sched *, struct resolved_event *) = {
	[EVENT_SWITCH] = on_switch,	 [EVENT_WAKING] = on_waking,
	[EVENT_WAKEUP] = on_wakeup,	 [EVENT_WAKEUP_NEW] = on_wakeup_new,
	[EVENT_MIGRATE] = on_migrate,	 [EVENT_FORK] = on_fork,
	[EVENT_EXEC] = on_exec,		 [EVENT_EXIT] = on_exit_event,
	[EVENT_FREE] = on_free,		 [EVENT_THREAD_DUMP] = on_dump,
	[EVENT_THREAD_FACTS] = on_facts, [EVENT_THREAD_STATE] = on_state,
	[EVENT_PROCESS] = on_process,
};

void sched_lose(struct sched *sched, struct cpu *cpu, bool user_space, int64_t until)
{
	struct model *model = sched->model;

	if (!user_space && cpu) {
		for_threads_on(sched, cpu, lose_track);
		if (cpu->running.known)
			running_set(model, cpu, NULL, 0);
	} else if (!user_space) {
		for (struct thread *each = NULL; (each = threads_next(&model->threads, each));)
			lose_track(sched, each);
		for (struct cpu *each = NULL; (each = model_next_cpu(model, each));)
			if (each->running.known)
				running_set(model, each, NULL, 0);
	}
	sched->subscriber(sched->context,
			  &(struct transition){ TRANSITION_LOSS, NULL, cpu, user_space });
	losses_record(sched, cpu, user_space, model->now, until);
}

static void forget(struct sched *sched, struct thread *thread)
{
	emit(sched, TRANSITION_FORGOTTEN, thread);
	model_forget_thread(sched->model, thread);
}

G_NO_INLINE void sched_evict_threads(struct sched *sched)
{
	struct model *model = sched->model;
	g_autoptr(GPtrArray) idlest = threads_list_idlest(&model->threads);

	for (guint i = 0; i < idlest->len; i++) {
		struct thread *thread = idlest->pdata[i];

		if (thread->state == THREAD_EXITED)
			model->history.start = MAX(model->history.start, thread->since);
		else
			model->threads.evicted++;
		lose_track(sched, thread);
	}
	sched_drop_past_waiters(sched);
	for (guint i = 0; i < idlest->len; i++)
		forget(sched, idlest->pdata[i]);
}

void sched_end_tick(struct sched *sched)
{
	struct model *model = sched->model;
	const struct history *history = &model->history;
	/* Threads from before the window must never crowd out what is in it. */
	const int64_t lives =
		history->bytes < history->limits.bytes / 2 ? history->limits.lives : 0;
	const int64_t horizon = MIN(history->start, model->now - lives);
	struct thread *thread;

	g_array_set_size(sched->waits.ended, 0);
	while ((thread = g_queue_peek_head(&model->threads.exited)) && thread->since < horizon) {
		if (thread->listed)
			sched_drop_past_waiters(sched);
		forget(sched, thread);
	}
}
