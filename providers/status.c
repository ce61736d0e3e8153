#include "providers/host.h"

#define STATE_BITS 4
/* A thread that changed CPU this recently is taken not to be pinned. */
#define UNPINNED_NS (60 * NS_PER_S)

void waits_init(struct waits *waits)
{
	waits->ended = g_array_new(FALSE, FALSE, sizeof(struct ended_wait));
	waits->long_for_thread = waits->long_for_vcpu = INT64_MAX;
}

void waits_forget_ended(struct waits *waits)
{
	g_array_set_size(waits->ended, 0);
}

static void open_wait(struct waits *waits, struct thread *thread)
{
	if (waits->open_count == waits->open_capacity) {
		waits->open_capacity = MAX(16, 2 * waits->open_capacity);
		waits->open = g_renew(struct thread *, waits->open, waits->open_capacity);
	}
	thread->wait_index = waits->open_count;
	waits->open[waits->open_count++] = thread;
}

static void close_wait(struct waits *waits, const struct thread *thread)
{
	struct thread *last = waits->open[--waits->open_count];

	waits->open[thread->wait_index] = last;
	last->wait_index = thread->wait_index;
}

static void record(struct host *host, struct thread *thread)
{
	series_append(&host->history, &thread->states, host->now,
		      (uint32_t) (thread->cpu + 1) << STATE_BITS | thread->state);
}

static inline void enter(struct host *host, struct thread *thread, enum thread_state state,
			 int32_t cpu)
{
	if (state_is_waiting(thread->state))
		close_wait(&host->waits, thread);
	if (state_is_waiting(state))
		open_wait(&host->waits, thread);
	thread->spent[thread->state] += host->now - thread->since;
	thread->state = state;
	thread->since = host->now;
	thread->cpu = cpu;
	record(host, thread);
	if (thread->vcpu)
		vcpu_follow(host, thread->vcpu);
}

/* An event has contradicted the thread's state: the time in it so far becomes unknown. */
static void disbelieve(struct host *host, struct thread *thread)
{
	if (thread->state == THREAD_UNKNOWN || thread->state == THREAD_EXITED)
		return;
	if (state_is_waiting(thread->state))
		close_wait(&host->waits, thread);
	if (thread->state == THREAD_RUNNING)
		running_disbelieve(host, host->cpus[thread->cpu]);
	thread->state = THREAD_UNKNOWN;
	series_amend(&thread->states, thread->since, THREAD_UNKNOWN);
	if (thread->vcpu)
		vcpu_disbelieve(host, thread->vcpu);
}

static void end_life(struct host *host, struct thread *thread)
{
	if (thread->state == THREAD_EXITED)
		return;
	enter(host, thread, THREAD_EXITED, thread->cpu);
	vcpu_detach(host, thread);
	callstack_abandon(host, thread);
	thread_retire(host, thread);
}

/* The tid belongs to a new thread, whether or not the old one was seen to exit. */
static void begin_life(struct host *host, struct thread *thread)
{
	if (thread->state == THREAD_UNKNOWN && !thread->comm.text[0])
		return;
	thread->free_is_stale = thread->exiting;
	disbelieve(host, thread);
	end_life(host, thread);
	thread_renew(host, thread);
	enter(host, thread, THREAD_UNKNOWN, ID_UNKNOWN);
}

void status_forget(struct host *host, struct thread *thread)
{
	if (thread->state == THREAD_UNKNOWN || thread->state == THREAD_EXITED)
		return;
	if (state_is_waiting(thread->state) && !status_wait_is_certain(host, thread))
		disbelieve(host, thread);
	else
		enter(host, thread, THREAD_UNKNOWN, thread->cpu);
}

static inline void take_name(struct host *host, struct thread *thread, const struct comm *comm)
{
	if (comm_equal(&thread->comm, comm) || !comm->text[0])
		return;
	thread_rename(host, thread, comm);
	vcpu_check_name(host, thread);
}

static void take_pid(struct host *host, struct thread *thread, int32_t pid)
{
	if (pid <= 0 || pid == thread->pid)
		return;
	thread->pid = pid;
	if (thread->vcpu) {
		thread->vcpu->pid = pid;
		host->vcpus.changes++;
	}
}

/* The CPU ran something other than was thought, so nothing about it since then holds. */
static void on_mismatch(struct host *host, struct cpu *cpu)
{
	host->losses.mismatches++;
	losses_record(host, cpu, false, cpu->running.since, host->now);
	if (cpu->running.thread)
		disbelieve(host, cpu->running.thread);
	running_disbelieve(host, cpu);
	for (uint32_t i = host->waits.open_count; i-- > 0;)
		if (host->waits.open[i]->cpu == cpu->id)
			disbelieve(host, host->waits.open[i]);
}

static inline void switch_out(struct host *host, const struct step *step, bool lossy)
{
	const struct event *event = step->event;
	struct thread *thread = step->thread;

	if (thread != step->cpu->running.thread) {
		if (thread->state == THREAD_EXITED && event->sched_switch.reason != SWITCH_EXITED)
			begin_life(host, thread);
		disbelieve(host, thread);
	}
	if (thread->state == THREAD_EXITED)
		return;
	take_pid(host, thread, event->sched_switch.prev_pid);
	take_name(host, thread, &event->sched_switch.prev_comm);
	if (event->sched_switch.reason == SWITCH_EXITED)
		end_life(host, thread);
	else if (lossy)
		enter(host, thread, THREAD_UNKNOWN, step->cpu->id);
	else
		enter(host, thread,
		      event->sched_switch.reason == SWITCH_RUNNABLE ? THREAD_PREEMPTED
								    : THREAD_BLOCKED,
		      step->cpu->id);
}

static inline void end_wait(struct host *host, struct thread *thread, int32_t cpu)
{
	struct waits *waits = &host->waits;
	const int64_t length = host->now - thread->since;

	/* It turned up elsewhere, so it may have run on the way, in the events that were lost. */
	if (cpu != thread->cpu && host->losses.kernel.until > thread->since) {
		disbelieve(host, thread);
	} else if (length > waits->long_for_thread ||
		   (thread->vcpu && length > waits->long_for_vcpu)) {
		const struct ended_wait wait = { thread->tid, thread->since, host->now };

		if (waits->ended->len < ENDED_WAIT_LIMIT || thread->vcpu)
			g_array_append_val(waits->ended, wait);
		else
			waits->unjudged++;
	}
}

static inline void switch_in(struct host *host, const struct step *step, bool lossy)
{
	struct thread *thread = step->next;
	const int32_t cpu = step->cpu->id;

	if (state_is_waiting(thread->state))
		end_wait(host, thread, cpu);
	else if (thread->state == THREAD_RUNNING)
		on_mismatch(host, host->cpus[thread->cpu]);
	else if (thread->state == THREAD_EXITED)
		begin_life(host, thread);
	take_name(host, thread, &step->event->sched_switch.next_comm);
	if (thread->last_run_cpu != cpu && thread->last_run_cpu != ID_UNKNOWN)
		thread->moved_at = host->now;
	thread->last_run_cpu = cpu;
	thread->slices++;
	enter(host, thread, lossy ? THREAD_UNKNOWN : THREAD_RUNNING, cpu);
}

static void on_switch(struct host *host, const struct step *step)
{
	const bool lossy = loss_log_covers(&step->cpu->losses, host->now);

	if (step->cpu->running.known && step->cpu->running.thread != step->thread)
		on_mismatch(host, step->cpu);
	if (step->thread)
		switch_out(host, step, lossy);
	if (step->next)
		switch_in(host, step, lossy);
}

/* Whether a wait on that CPU could be followed to its end. */
static inline bool can_follow(const struct host *host, int32_t id)
{
	const struct cpu *cpu = host_cpu(host, id);

	return cpu ? !loss_log_covers(&cpu->losses, host->now) : id >= ID_UNKNOWN && id < CPU_LIMIT;
}

static void wake(struct host *host, const struct step *step)
{
	struct thread *thread = step->thread;
	const int32_t cpu = step->event->task.target_cpu;

	/* A second wake-up suggests that a wait that is in doubt ended unseen. */
	if (state_is_waiting(thread->state) && step->event->kind == EVENT_WAKEUP &&
	    !status_wait_is_certain(host, thread))
		disbelieve(host, thread);
	if (thread->state == THREAD_RUNNING || state_is_waiting(thread->state) ||
	    thread->state == THREAD_EXITED)
		return;
	take_name(host, thread, &step->event->task.comm);
	if (can_follow(host, cpu))
		enter(host, thread, THREAD_WOKEN, cpu);
	else
		status_forget(host, thread);
}

static void on_wakeup_new(struct host *host, const struct step *step)
{
	if (step->thread->state == THREAD_EXITED)
		begin_life(host, step->thread);
	wake(host, step);
}

static void on_migrate(struct host *host, const struct step *step)
{
	struct thread *thread = step->thread;
	const int32_t cpu = step->event->task.target_cpu;

	if (!state_is_waiting(thread->state))
		return;
	if (!can_follow(host, cpu)) {
		status_forget(host, thread);
		return;
	}
	thread->cpu = cpu;
	record(host, thread);
}

static void on_fork(struct host *host, const struct step *step)
{
	struct thread *child = step->thread;

	begin_life(host, child);
	take_pid(host, child, step->event->task.pid);
	/* The name is the parent's, so it says nothing about being a vCPU. */
	thread_rename(host, child, &step->event->task.comm);
	enter(host, child, THREAD_FORKED, ID_UNKNOWN);
}

static void on_exec(struct host *host, const struct step *step)
{
	const char *path = event_text_of(step->batch, step->event->exec.filename);
	const char *slash = strrchr(path, '/');
	const struct comm comm = comm_from(slash ? slash + 1 : path);
	struct thread *thread = step->thread, *before = step->cpu->running.thread;

	/* A thread that is not its process's first takes over the first one's tid. */
	if (before && before != thread && before->tid == step->event->exec.old_tid) {
		end_life(host, before);
		begin_life(host, thread);
		enter(host, thread, THREAD_RUNNING, step->cpu->id);
		running_replace(host, step->cpu, thread);
	} else if (thread->state == THREAD_EXITED) {
		begin_life(host, thread);
	}
	vcpu_detach(host, thread);
	callstack_abandon(host, thread);
	take_pid(host, thread, thread->tid);
	take_name(host, thread, &comm);
}

/* The last switch-out comes later, and ends the thread's life, unless it cannot be seen. */
static void on_exit_event(struct host *host, const struct step *step)
{
	struct thread *thread = step->thread;

	if (thread->state == THREAD_EXITED)
		return;
	thread->exiting = true;
	take_name(host, thread, &step->event->task.comm);
	if (thread->state != THREAD_RUNNING) {
		disbelieve(host, thread);
		end_life(host, thread);
	}
}

static void on_free(struct host *host, const struct step *step)
{
	struct thread *thread = step->thread;

	if (thread->free_is_stale && thread->state != THREAD_EXITED) {
		thread->free_is_stale = false;
		return;
	}
	thread->exiting = false;
	if (thread->state != THREAD_BLOCKED)
		disbelieve(host, thread);
	end_life(host, thread);
}

/* The statedump's own `status` is unreliable, so it gives only the name and the process. */
static void on_dump(struct host *host, const struct step *step)
{
	if (step->thread->state == THREAD_EXITED)
		return;
	take_pid(host, step->thread, step->event->task.pid);
	take_name(host, step->thread, &step->event->task.comm);
}

static void lose(struct host *host, struct cpu *cpu, bool user_space)
{
	if (user_space)
		return;
	if (!cpu) {
		for (struct thread *thread = thread_table_after(&host->threads, 0); thread;
		     thread = thread_table_after(&host->threads, thread->tid))
			status_forget(host, thread);
		return;
	}
	if (cpu->running.thread)
		status_forget(host, cpu->running.thread);
	for (uint32_t i = host->waits.open_count; i-- > 0;)
		if (host->waits.open[i]->cpu == cpu->id)
			status_forget(host, host->waits.open[i]);
}

static void release(struct host *host)
{
	g_free(host->waits.open);
	g_array_unref(host->waits.ended);
}

const struct provider status_provider = {
	.on = {
		[EVENT_SWITCH] = on_switch,
		[EVENT_WAKING] = wake,
		[EVENT_WAKEUP] = wake,
		[EVENT_WAKEUP_NEW] = on_wakeup_new,
		[EVENT_MIGRATE] = on_migrate,
		[EVENT_FORK] = on_fork,
		[EVENT_EXEC] = on_exec,
		[EVENT_EXIT] = on_exit_event,
		[EVENT_FREE] = on_free,
		[EVENT_THREAD_DUMP] = on_dump,
	},
	.lose = lose,
	.release = release,
};

/*
 * Two things leave room for doubt. On a CPU whose running thread is unknown, the wake-up may have
 * been a spurious one of that very thread. And a CPU that loses events may pull an unpinned thread
 * off any other unseen.
 */
bool status_wait_is_certain(const struct host *host, const struct thread *thread)
{
	const struct cpu *cpu = host_cpu(host, thread->cpu);
	const bool unpinned = thread->moved_at && thread->since - thread->moved_at < UNPINNED_NS;

	return cpu && cpu->running.known && host->now <= cpu->ends_at &&
	       !(unpinned && host->losses.kernel.until > thread->since);
}

int64_t status_total(const struct host *host, const struct thread *thread, enum thread_state state)
{
	const bool open = thread->state == state &&
			  (!state_is_waiting(state) || status_wait_is_certain(host, thread));

	return thread->spent[state] + (open ? host->now - thread->since : 0);
}

struct status status_of(const struct span *span)
{
	return (struct status){ span->value & ((1 << STATE_BITS) - 1),
				(int32_t) (span->value >> STATE_BITS) - 1 };
}

struct status status_at(const struct thread *thread, int64_t time)
{
	struct span span = { 0 };

	series_at(&thread->states, time, &span);
	return status_of(&span);
}

void status_split(const struct thread *thread, int64_t from, int64_t to,
		  int64_t ns[THREAD_STATE_COUNT])
{
	struct series_cursor cursor = series_seek(&thread->states, from, to);
	struct span span;

	memset(ns, 0, THREAD_STATE_COUNT * sizeof(*ns));
	ns[THREAD_UNKNOWN] = to - from;
	while (series_next(&cursor, &span)) {
		ns[status_of(&span).state] += span.to - span.from;
		ns[THREAD_UNKNOWN] -= span.to - span.from;
	}
}
