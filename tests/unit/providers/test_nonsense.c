/* Seeded events that no kernel would emit must leave the providers consistent. */
#include "providers/explain/why.h"
#include "tests/unit/providers/script.h"

#define SEEDS 20
#define EVENTS 20000
#define TIDS 12
#define CPUS 3

static int32_t pick(GRand *random, int32_t count)
{
	return g_rand_int_range(random, 0, count);
}

static struct comm any_name(GRand *random)
{
	static const char *const names[] = { "", "a", "CPU 0/KVM", "vcpu1", "tracerd" };

	return comm_from(names[pick(random, G_N_ELEMENTS(names))]);
}

static struct event any_event(GRand *random, int64_t time)
{
	struct event event = { .time = time, .cpu = pick(random, CPUS + 1) - 1 };
	const struct event_origin origin = { pick(random, 3) - 1, pick(random, TIDS) - 1, 0 };

	event.kind =
		pick(random, 3) ? (enum event_kind) pick(random, EVENT_KIND_COUNT) : EVENT_SWITCH;
	if (event.kind == EVENT_LOSS) {
		event.loss.until = time + MS(pick(random, 30));
		event.loss.count = (uint64_t) pick(random, 100);
		event.loss.user_space = pick(random, 2);
	} else if (event_traits[event.kind].domain == DOMAIN_NONE) {
		event.stream_end.until = time;
	} else if (event.kind == EVENT_SWITCH) {
		event.sched_switch.prev_comm = any_name(random);
		event.sched_switch.next_comm = any_name(random);
		event.sched_switch.prev_tid = pick(random, TIDS);
		event.sched_switch.next_tid = pick(random, TIDS);
		event.sched_switch.reason = (enum switch_reason) pick(random, SWITCH_EXITED + 1);
	} else if (event.kind == EVENT_EXEC) {
		event.exec.tid = pick(random, TIDS);
		event.exec.old_tid = pick(random, TIDS);
	} else if (event_traits[event.kind].subject == ABOUT_TASK || event.kind == EVENT_FREE) {
		event.task.comm = any_name(random);
		event.task.tid = pick(random, TIDS);
		event.task.pid = pick(random, 4) - 1;
		event.task.target_cpu = pick(random, CPUS + 2) - 1;
	} else if (event.kind == EVENT_KERNEL_STACK) {
		event.kernel_stack.tid = pick(random, TIDS);
	} else if (event_traits[event.kind].topic == TOPIC_INTERRUPTS) {
		event.interrupt.number = pick(random, 14) - 1;
		event.interrupt.vector = (enum interrupt_vector) pick(random, VECTOR_COUNT);
	} else if (event.kind == EVENT_CALL_ENTRY || event.kind == EVENT_CALL_EXIT) {
		event.call.origin = origin;
		event.call.fast = pick(random, 2);
		event.call.address = (uint64_t) pick(random, 4);
	} else if (event_traits[event.kind].subject == ABOUT_ORIGIN) {
		event.object.origin = origin;
		event.object.base = (uint64_t) pick(random, 8);
		event.object.size = (uint64_t) pick(random, 4);
	}
	return event;
}

/* However little work is allowed. */
static void check_causes(const struct host *host, const struct thread *thread, size_t work)
{
	const struct why_request request = { thread, host->model.now - NS_PER_S, host->model.now,
					     .work = work };
	struct why why;
	int64_t sum = 0;

	why_explain(&why, &(struct member){ .sleeps = &host->sleeps }, &request);
	for (guint i = 0; i < why.causes->len; i++) {
		const struct cause *cause = why.causes->pdata[i];

		assert_true(cause->ns > 0);
		sum += cause->ns;
	}
	assert_int_equal(sum, NS_PER_S);
	why_release(&why);
}

static void check(const struct host *host)
{
	uint32_t listed = 0;

	for (const struct thread *thread = NULL;
	     (thread = threads_next(&host->model.threads, thread));) {
		struct time_split ns = { 0 };

		status_split(&host->sched, thread, host->model.history.start, host->model.now, &ns);
		assert_true(ns.run >= 0 && ns.wait >= 0 && ns.blocked >= 0 && ns.unknown >= 0);
		check_causes(host, thread, thread->serial % 2 ? 1 << 20 : thread->serial % 100);
		for (int state = 0; state < THREAD_STATE_COUNT; state++)
			assert_true(thread->spent[state] >= 0);
		assert_int_equal(thread_is_vcpu(thread), thread->vcpu != NULL);
		assert_true(!thread->later || thread->state == THREAD_EXITED);
		if (thread->vcpu)
			assert_ptr_equal(thread->guest,
					 guests_find(&host->model.guests, thread->pid));
		assert_true(thread->listed || !state_is_waiting(thread->state));
		assert_int_equal(g_ptr_array_find(host->sched.waits.listed, thread, NULL),
				 thread->listed);
		listed += thread->listed;
		if (thread->state == THREAD_RUNNING)
			assert_ptr_equal(host->model.cpus[thread->cpu]->running.thread, thread);
		assert_int_equal(thread->state == THREAD_EXITED, thread->exit_link.data != NULL);
		assert_false(thread->state == THREAD_EXITED && thread->vcpu);
	}
	assert_int_equal(listed, host->sched.waits.listed->len);
	for (int32_t id = 0; id < host->model.cpu_count; id++) {
		const struct thread *thread =
			host->model.cpus[id] ? host->model.cpus[id]->running.thread : NULL;

		assert_true(!thread || (thread->state == THREAD_RUNNING && thread->cpu == id));
	}
}

static void any_events_leave_a_consistent_state(void **state)
{
	const struct history_limits limits = { NS_PER_S / 2, 16 << 10, .floor = 0 };

	(void) state;
	for (guint32 seed = 0; seed < SEEDS; seed++) {
		GRand *random = g_rand_new_with_seed(seed);
		struct host *host = host_new(&limits, NULL, NULL);
		int64_t time = SCRIPT_START;

		host->model.threads.limit = seed % 2 ? TIDS - 4 : THREAD_LIMIT;
		host->model.kinds = UINT64_MAX;
		host->sched.stoppers.names[0] = comm_from("tracerd");
		for (int i = 0; i < EVENTS; i++) {
			time += pick(random, 200) ? MS(pick(random, 4)) : MS(300);
			script_event(host, any_event(random, time), NULL);
			if (i % 32 == 0)
				check(host);
		}
		host_free(host);
		g_rand_free(random);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(any_events_leave_a_consistent_state) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
