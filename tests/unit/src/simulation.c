#include "tests/unit/src/simulation.h"

#include <stdio.h>

const struct simulation_source simulation_sources[SIMULATION_SOURCES] = {
	{ "NET_RX", "network", EVENT_SOFTIRQ_ENTRY, EVENT_SOFTIRQ_EXIT, 3 },
	{ "nvme0q1", "disk", EVENT_IRQ_ENTRY, EVENT_IRQ_EXIT, 40 },
	{ "i8042", "device", EVENT_IRQ_ENTRY, EVENT_IRQ_EXIT, 1 },
	{ "local_timer", "timer", EVENT_VECTOR_ENTRY, EVENT_VECTOR_EXIT, VECTOR_LOCAL_TIMER },
};

static int32_t pick(struct simulation *simulation, int32_t count)
{
	return g_rand_int_range(simulation->random, 0, count);
}

static int64_t now_ms(const struct simulation *simulation)
{
	return simulation->moments->len;
}

void simulation_start(struct simulation *simulation, struct host *host, guint32 seed)
{
	struct moment first = { .switched_cpu = ID_UNKNOWN, .exited_vcpu = ID_UNKNOWN };

	*simulation = (struct simulation){ host, g_rand_new_with_seed(seed),
					   g_array_new(FALSE, FALSE, sizeof(first)) };
	host->model.kinds = UINT32_MAX;
	for (int32_t tid = 1; tid < SIMULATION_TIDS; tid++) {
		struct comm *comm = &first.threads[tid].comm;

		snprintf(comm->text, sizeof(comm->text), tid <= SIMULATION_VCPUS ? "vcpu%d" : "t%d",
			 tid);
		script_task(host, 0, EVENT_THREAD_DUMP, tid, 100 + tid, comm->text);
	}
	for (int32_t cpu = 0; cpu < SIMULATION_CPUS; cpu++)
		script_switch(host, 0, cpu, 0, SWITCH_RUNNABLE, 0);
	g_array_append_val(simulation->moments, first);
}

void simulation_release(struct simulation *simulation)
{
	g_rand_free(simulation->random);
	g_array_unref(simulation->moments);
}

/* `next` must be waiting on that CPU, or be asleep: a switch-in needs no wake-up. */
static void move_switch(struct simulation *simulation, struct moment *now, int32_t cpu,
			int32_t next)
{
	static const enum thread_state after[] = { [SWITCH_RUNNABLE] = THREAD_PREEMPTED,
						   [SWITCH_BLOCKED] = THREAD_BLOCKED,
						   [SWITCH_EXITED] = THREAD_EXITED };
	const int32_t prev = now->running[cpu];
	struct simulation_thread *out = &now->threads[prev], *in = &now->threads[next];
	const bool mortal = prev > SIMULATION_VCPUS && !pick(simulation, 6);
	const enum switch_reason reason = mortal		? SWITCH_EXITED
					  : pick(simulation, 2) ? SWITCH_BLOCKED
								: SWITCH_RUNNABLE;

	for (int tries = 0; tries < 8 && !(state_is_waiting(in->state) && in->cpu == cpu); tries++)
		in = &now->threads[next = pick(simulation, SIMULATION_TIDS)];
	if (next &&
	    !(state_is_waiting(in->state) ? in->cpu == cpu
					  : in->state == THREAD_BLOCKED && !pick(simulation, 8)))
		in = &now->threads[next = 0];
	if (next == prev || out->in_guest || now->interrupts[cpu])
		return;
	if (mortal) {
		script_task(simulation->host, now_ms(simulation), EVENT_EXIT, prev, cpu, NULL);
		out->depth = 0;
	}
	script_switch(simulation->host, now_ms(simulation), cpu, prev, reason, next);
	out->state = after[reason];
	out->waker = 0;
	out->waking_source = NULL;
	in->state = THREAD_RUNNING;
	in->cpu = cpu;
	now->running[cpu] = next;
	now->switched_cpu = cpu;
}

static void move_wake(struct simulation *simulation, struct moment *now, int32_t cpu, int32_t tid)
{
	struct simulation_thread *thread = &now->threads[tid];
	enum event_kind kind = thread->state == THREAD_FORKED ? EVENT_WAKEUP_NEW : EVENT_WAKEUP;

	if (thread->state == THREAD_EXITED) {
		*thread = (struct simulation_thread){ THREAD_FORKED, .comm = comm_from("child"),
						      .born = now_ms(simulation),
						      .life = thread->life + 1,
						      .parent = now->running[0] };
		script_task(simulation->host, now_ms(simulation), EVENT_FORK, tid, 100 + tid,
			    "child");
		return;
	}
	if (thread->state == THREAD_BLOCKED) {
		const int32_t from = pick(simulation, SIMULATION_CPUS);

		/* Wakings by threads, and sleeps of many lengths, make for long chains. */
		if (pick(simulation,
			 now->running[from] && !now->interrupts[from] ? 1 + tid / 3 : 8))
			return;
		thread->waking_source = simulation_source_on(now, from);
		thread->waker = thread->waking_source ? 0 : now->running[from];
		thread->state = THREAD_WOKEN;
		thread->cpu = cpu;
		script_wake(simulation->host, now_ms(simulation), from, tid, cpu);
		return;
	}
	if (state_is_waiting(thread->state) && pick(simulation, 2)) {
		kind = EVENT_MIGRATE;
		thread->cpu = cpu;
	} else if (thread->state != THREAD_RUNNING && !state_is_waiting(thread->state)) {
		thread->state = THREAD_WOKEN;
		thread->cpu = cpu;
	}
	script_task(simulation->host, now_ms(simulation), kind, tid, thread->cpu, NULL);
}

static void move_interrupt(struct simulation *simulation, struct moment *now, int32_t cpu)
{
	const struct simulation_source *open = simulation_source_on(now, cpu);
	const struct simulation_source *source =
		&simulation_sources[pick(simulation, SIMULATION_SOURCES)];
	const bool enters = !open || (source > open && pick(simulation, 2));

	source = enters ? source : open;
	now->interrupts[cpu] ^= 1U << (source - simulation_sources);
	script_interrupt(simulation->host, now_ms(simulation), cpu,
			 enters ? source->entry : source->exit, source->number, source->name);
}

static void move_kvm(struct simulation *simulation, struct moment *now, int32_t cpu)
{
	struct simulation_thread *thread = &now->threads[now->running[cpu]];

	thread->in_guest = !thread->in_guest;
	thread->halted = !thread->in_guest && pick(simulation, 2);
	if (!thread->in_guest)
		now->exited_vcpu = now->running[cpu];
	script_event(simulation->host,
		     (struct event){ AT(now_ms(simulation)), cpu,
				     thread->in_guest ? EVENT_KVM_ENTRY : EVENT_KVM_EXIT,
				     .kvm = { thread->halted ? 0x78 : 0x60, 2, ID_UNKNOWN } },
		     NULL);
}

static void move_program(struct simulation *simulation, struct moment *now, int32_t cpu)
{
	const int32_t tid = now->running[cpu];
	struct simulation_thread *thread = &now->threads[tid];
	struct event event = { AT(now_ms(simulation)), cpu, EVENT_CALL_ENTRY,
			       .call.origin = { 100 + tid, tid, 0 } };

	if (!pick(simulation, 12)) {
		thread->comm = (struct comm){ { 'p', (char) ('a' + pick(simulation, 26)) } };
		thread->depth = 0;
		event = (struct event){ event.time, cpu, EVENT_EXEC,
					.exec = { { 0, 2 }, tid, tid } };
	} else if (thread->depth == SIMULATION_DEPTH || (thread->depth && pick(simulation, 2))) {
		event.kind = EVENT_CALL_EXIT;
		event.call.address = thread->frames[--thread->depth];
	} else {
		event.call.address = thread->frames[thread->depth++] =
			1 + (uint64_t) pick(simulation, 9);
	}
	script_event(simulation->host, event, thread->comm.text);
}

void simulation_move(struct simulation *simulation)
{
	struct moment now = *simulation_at(simulation, now_ms(simulation) - 1);
	const int32_t cpu = pick(simulation, SIMULATION_CPUS), move = pick(simulation, 11);

	now.switched_cpu = now.exited_vcpu = ID_UNKNOWN;
	script_time(simulation->host, now_ms(simulation));
	if (move == 10 || (now.interrupts[cpu] && move >= 7))
		move_interrupt(simulation, &now, cpu);
	else if (move < 4)
		move_switch(simulation, &now, cpu, pick(simulation, SIMULATION_TIDS));
	else if (move < 7)
		move_wake(simulation, &now, cpu, 1 + pick(simulation, SIMULATION_TIDS - 1));
	else if (now.running[cpu] > SIMULATION_VCPUS)
		move_program(simulation, &now, cpu);
	else if (now.running[cpu])
		move_kvm(simulation, &now, cpu);
	g_array_append_val(simulation->moments, now);
}
