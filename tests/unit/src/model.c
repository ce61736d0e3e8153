#include "tests/unit/src/model.h"

#include <stdio.h>

static int32_t pick(struct model *model, int32_t count)
{
	return g_rand_int_range(model->random, 0, count);
}

static int64_t now_ms(const struct model *model)
{
	return model->moments->len;
}

void model_start(struct model *model, struct host *host, guint32 seed)
{
	struct moment first = { .switched_cpu = ID_UNKNOWN, .exited_vcpu = ID_UNKNOWN };

	*model = (struct model){ host, g_rand_new_with_seed(seed),
				 g_array_new(FALSE, FALSE, sizeof(first)) };
	host->event_kinds = UINT32_MAX;
	for (int32_t tid = 1; tid < MODEL_TIDS; tid++) {
		struct comm *comm = &first.threads[tid].comm;

		snprintf(comm->text, sizeof(comm->text), tid <= MODEL_VCPUS ? "vcpu%d" : "t%d",
			 tid);
		script_task(host, 0, EVENT_THREAD_DUMP, tid, 100 + tid, comm->text);
	}
	for (int32_t cpu = 0; cpu < MODEL_CPUS; cpu++)
		script_switch(host, 0, cpu, 0, SWITCH_RUNNABLE, 0);
	g_array_append_val(model->moments, first);
}

void model_release(struct model *model)
{
	g_rand_free(model->random);
	g_array_unref(model->moments);
}

/* `next` must be waiting on that CPU, or be asleep: a switch-in needs no wake-up. */
static void move_switch(struct model *model, struct moment *now, int32_t cpu, int32_t next)
{
	static const enum thread_state after[] = { THREAD_PREEMPTED, THREAD_BLOCKED,
						   THREAD_EXITED };
	const int32_t prev = now->running[cpu];
	struct model_thread *out = &now->threads[prev], *in = &now->threads[next];
	const bool mortal = prev > MODEL_VCPUS && !pick(model, 6);
	const enum switch_reason reason =
		mortal ? SWITCH_EXITED : (enum switch_reason) pick(model, 2);

	if (next && !(state_is_waiting(in->state) ? in->cpu == cpu : in->state == THREAD_BLOCKED))
		in = &now->threads[next = 0];
	if (next == prev || out->in_guest)
		return;
	if (mortal) {
		script_task(model->host, now_ms(model), EVENT_EXIT, prev, cpu, NULL);
		out->depth = 0;
	}
	script_switch(model->host, now_ms(model), cpu, prev, reason, next);
	out->state = after[reason];
	in->state = THREAD_RUNNING;
	in->cpu = cpu;
	now->running[cpu] = next;
	now->switched_cpu = cpu;
}

static void move_wake(struct model *model, struct moment *now, int32_t cpu, int32_t tid)
{
	struct model_thread *thread = &now->threads[tid];
	enum event_kind kind = thread->state == THREAD_FORKED ? EVENT_WAKEUP_NEW : EVENT_WAKEUP;

	if (thread->state == THREAD_EXITED) {
		*thread = (struct model_thread){ THREAD_FORKED, .comm = comm_from("child"),
						 .born = now_ms(model) };
		script_task(model->host, now_ms(model), EVENT_FORK, tid, 100 + tid, "child");
		return;
	}
	if (state_is_waiting(thread->state) && pick(model, 2)) {
		kind = EVENT_MIGRATE;
		thread->cpu = cpu;
	} else if (thread->state != THREAD_RUNNING && !state_is_waiting(thread->state)) {
		thread->state = THREAD_WOKEN;
		thread->cpu = cpu;
	}
	script_task(model->host, now_ms(model), kind, tid, thread->cpu, NULL);
}

static void move_kvm(struct model *model, struct moment *now, int32_t cpu)
{
	struct model_thread *thread = &now->threads[now->running[cpu]];

	thread->in_guest = !thread->in_guest;
	thread->halted = !thread->in_guest && pick(model, 2);
	if (!thread->in_guest)
		now->exited_vcpu = now->running[cpu];
	script_event(model->host,
		     (struct event){ AT(now_ms(model)), cpu,
				     thread->in_guest ? EVENT_KVM_ENTRY : EVENT_KVM_EXIT,
				     .kvm = { thread->halted ? 0x78 : 0x60, 2, ID_UNKNOWN } },
		     NULL);
}

static void move_program(struct model *model, struct moment *now, int32_t cpu)
{
	const int32_t tid = now->running[cpu];
	struct model_thread *thread = &now->threads[tid];
	struct event event = { AT(now_ms(model)), cpu, EVENT_CALL_ENTRY,
			       .call.origin = { 100 + tid, tid, 0 } };

	if (!pick(model, 12)) {
		thread->comm = (struct comm){ { 'p', (char) ('a' + pick(model, 26)) } };
		thread->depth = 0;
		event = (struct event){ event.time, cpu, EVENT_EXEC,
					.exec = { { 0, 2 }, tid, tid } };
	} else if (thread->depth == MODEL_DEPTH || (thread->depth && pick(model, 2))) {
		event.kind = EVENT_CALL_EXIT;
		event.call.address = thread->frames[--thread->depth];
	} else {
		event.call.address = thread->frames[thread->depth++] =
			1 + (uint64_t) pick(model, 9);
	}
	script_event(model->host, event, thread->comm.text);
}

void model_move(struct model *model)
{
	struct moment now = *model_at(model, now_ms(model) - 1);
	const int32_t cpu = pick(model, MODEL_CPUS), move = pick(model, 10);

	now.switched_cpu = now.exited_vcpu = ID_UNKNOWN;
	script_time(model->host, now_ms(model));
	if (move < 4)
		move_switch(model, &now, cpu, pick(model, MODEL_TIDS));
	else if (move < 7)
		move_wake(model, &now, cpu, 1 + pick(model, MODEL_TIDS - 1));
	else if (now.running[cpu] > MODEL_VCPUS)
		move_program(model, &now, cpu);
	else if (now.running[cpu])
		move_kvm(model, &now, cpu);
	g_array_append_val(model->moments, now);
}
