#include "tests/unit/providers/script.h"

static void kvm_exit(struct host *host, int64_t ms, uint32_t isa, uint32_t reason)
{
	script_event(host, (struct event){ AT(ms), 0, EVENT_KVM_EXIT, .kvm = { reason, isa, 3 } },
		     NULL);
}

static void kvm_entry(struct host *host, int64_t ms)
{
	script_event(host, (struct event){ AT(ms), 0, EVENT_KVM_ENTRY, .kvm.vcpu_id = ID_UNKNOWN },
		     NULL);
}

static void names_of_three_hypervisors(void **state)
{
	static const struct {
		const char *name;
		int32_t index;
	} cases[] = {
		{ "CPU 12/KVM", 12 }, { "fc_vcpu 3", 3 },
		{ "vcpu7", 7 },	      { "CPU 0/TCG", -1 },
		{ "vcpu", -1 },	      { "vcpu1-helper", -1 },
		{ "CPU /KVM", -1 },   { "vcpu99999999999", -1 },
	};

	(void) state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		const struct comm comm = comm_from(cases[i].name);

		assert_int_equal(kvm_vcpu_index(&comm), cases[i].index);
	}
}

static void a_thread_that_inherits_the_name_is_no_vcpu(void **state)
{
	struct host *host = *state;

	script_task(host, 0, EVENT_THREAD_DUMP, 11, 10, "CPU 0/KVM");
	script_task(host, 0, EVENT_THREAD_DUMP, 12, 10, "CPU 0/KVM");
	script_task(host, 1, EVENT_FORK, 13, 13, "CPU 0/KVM");
	script_switch(host, 2, 0, 0, SWITCH_RUNNABLE, 13);
	script_task(host, 3, EVENT_WAKEUP, 14, 0, "CPU 0/KVM");
	script_task(host, 4, EVENT_THREAD_DUMP, 14, 10, "worker");
	assert_int_equal(host->vcpus.present.length, 1);
	assert_int_equal(host->vcpus.departed.length, 0);
	assert_non_null(script_thread(host, 11)->vcpu);
}

static void kvm_events_find_a_vcpu_and_split_its_time(void **state)
{
	struct host *host = *state;
	struct exit_counts exits = { 0 };
	int64_t ns[VCPU_MODE_COUNT];

	host->model.kinds = EVENT_BIT(EVENT_KVM_ENTRY) | EVENT_BIT(EVENT_KVM_EXIT);
	script_switch(host, 0, 0, 0, SWITCH_RUNNABLE, 11);
	kvm_entry(host, 0);
	kvm_exit(host, 10, 1, 0x0800000c);
	kvm_entry(host, 12); /* halt polling */
	kvm_exit(host, 20, 1, 12);
	script_switch(host, 21, 0, 11, SWITCH_BLOCKED, 0);
	script_task(host, 50, EVENT_WAKEUP, 11, 0, NULL);
	script_switch(host, 54, 0, 0, SWITCH_RUNNABLE, 11);
	kvm_entry(host, 55);
	kvm_exit(host, 60, 1, 30);
	script_switch(host, 60, 0, 11, SWITCH_BLOCKED, 0);

	const struct vcpu *vcpu = script_thread(host, 11)->vcpu;

	vcpu_split(&host->vcpus, vcpu, AT(0), AT(67), ns, &exits);
	assert_int_equal(vcpu->index, 3);
	assert_int_equal(ns[VCPU_GUEST], MS(23));
	assert_int_equal(ns[VCPU_HYPERVISOR], MS(4));
	assert_int_equal(ns[VCPU_HALTED], MS(29));
	assert_int_equal(ns[VCPU_WAITING], MS(4));
	assert_int_equal(ns[VCPU_BLOCKED], MS(7));
	assert_string_equal(kvm_exit_name(exits.codes[0]).text, "hlt");
	assert_int_equal(exits.exits[0], 2);
}

static void blame_goes_by_time_held_and_follows_a_migration(void **state)
{
	struct host *host = *state;
	struct blame blame = { 0 };

	script_task(host, 0, EVENT_THREAD_DUMP, 11, 10, "CPU 0/KVM");
	script_task(host, 0, EVENT_THREAD_DUMP, 12, 10, "CPU 1/KVM");
	script_task(host, 0, EVENT_THREAD_DUMP, 21, 20, "CPU 0/KVM");
	script_switch(host, 0, 1, 0, SWITCH_RUNNABLE, 21);
	script_switch(host, 0, 0, 11, SWITCH_RUNNABLE, 12);
	script_task(host, 5, EVENT_MIGRATE, 11, 1, NULL);
	script_switch(host, 45, 1, 21, SWITCH_BLOCKED, 0);
	script_switch(host, 47, 1, 0, SWITCH_RUNNABLE, 30);
	script_switch(host, 48, 1, 30, SWITCH_BLOCKED, 11);
	blame_waits(&host->sched, script_thread(host, 11), AT(0), AT(48), NULL, &blame);
	assert_int_equal(blame_next(&blame, NULL)->tid, 21);
	assert_int_equal(blame.by_kind[CULPRIT_OTHER_VM], MS(40));
	assert_int_equal(blame.by_kind[CULPRIT_SAME_VM], MS(5));
	assert_int_equal(blame.by_kind[CULPRIT_IDLE_CPU], MS(2));
	assert_int_equal(blame.by_kind[CULPRIT_HOST_TASK], MS(1));
	assert_int_equal(blame.cpus.words[0], 3);
	blame_release(&blame);
}

static void a_heavy_culprit_is_found_among_many_light_ones(void **state)
{
	struct host *host = *state;
	struct blame blame = { 0 };
	int32_t running = 11;
	int64_t ms = 0;

	for (int32_t tid = 100; tid < 1100; tid++) {
		script_switch(host, ms, 0, running, SWITCH_RUNNABLE, tid);
		running = tid;
		ms += 3;
		if (tid >= 200) {
			script_switch(host, ms++, 0, running, SWITCH_BLOCKED, 50);
			running = 50;
		}
	}
	blame_waits(&host->sched, script_thread(host, 11), AT(0), host->model.now, NULL, &blame);
	assert_int_equal(blame_next(&blame, NULL)->tid, 50);
}

/* The guest's tid and pid both pass to a host task, whose time is a host task's. */
static void a_guest_is_blamed_after_it_has_gone(void **state)
{
	struct host *host = *state;
	struct blame blame = { 0 };

	script_task(host, 0, EVENT_THREAD_DUMP, 11, 10, "CPU 0/KVM");
	script_task(host, 0, EVENT_THREAD_DUMP, 21, 20, "CPU 3/KVM");
	guests_find(&host->model.guests, 20)->name = g_strdup("noisy");
	script_switch(host, 0, 0, 11, SWITCH_RUNNABLE, 21);
	script_switch(host, 30, 0, 21, SWITCH_EXITED, 0);
	script_task(host, 30, EVENT_FORK, 21, 20, "job");
	script_switch(host, 30, 0, 0, SWITCH_RUNNABLE, 21);
	script_switch(host, 40, 0, 21, SWITCH_BLOCKED, 11);
	assert_null(guests_find(&host->model.guests, 20));

	blame_waits(&host->sched, script_thread(host, 11), AT(0), AT(40), NULL, &blame);
	script_time(host, 120000); /* the history forgets what the blame still holds */

	const struct culprit *first = blame_next(&blame, NULL), *second = blame_next(&blame, first);

	assert_int_equal(blame.count, 2);
	assert_null(blame_next(&blame, second));
	assert_int_equal(first->kind, CULPRIT_OTHER_VM);
	assert_int_equal(first->vcpu, 3);
	assert_int_equal(first->amount, MS(30));
	assert_string_equal(first->guest->name, "noisy");
	assert_int_equal(second->kind, CULPRIT_HOST_TASK);
	assert_string_equal(second->comm.text, "job");
	assert_null(second->guest);
	blame_release(&blame);
}

static void a_forgotten_threads_time_goes_to_nobody_else(void **state)
{
	struct host *host = *state;
	struct blame blame = { 0 };

	host->model.threads.limit = 3;
	script_switch(host, 0, 0, 11, SWITCH_RUNNABLE, 5);
	script_switch(host, 10, 0, 5, SWITCH_BLOCKED, 11);
	for (int32_t tid = 20; tid < 30; tid++)
		script_task(host, tid, EVENT_THREAD_DUMP, tid, tid, "newcomer");
	assert_null(threads_find(&host->model.threads, 5));
	blame_waits(&host->sched, script_thread(host, 11), AT(0), AT(10), NULL, &blame);
	assert_int_equal(blame.count, 0);
	assert_int_equal(blame.by_kind[CULPRIT_UNKNOWN], MS(10));
}

static void idle_vcpus_cost_a_tick_nothing(void **state)
{
	struct host *host = *state;

	script_task(host, 0, EVENT_THREAD_DUMP, 11, 10, "vcpu0");
	script_switch(host, 0, 0, 11, SWITCH_RUNNABLE, 5);
	script_switch(host, 250, 0, 5, SWITCH_BLOCKED, 11);
	script_time(host, 1001);
	assert_int_equal(script_thread(host, 11)->vcpu->last_second_steal, MS(250));
	assert_int_equal(host->vcpus.active.length, 1);
	script_time(host, 1301);
	assert_int_equal(host->vcpus.active.length, 0);
}

static void facts_make_a_vcpu_of_a_thread_with_any_name(void **state)
{
	struct host *host = *state;
	struct event facts = { AT(5), ID_UNKNOWN, EVENT_THREAD_FACTS,
			       .task = { .tid = 11, .pid = 10, .vcpu_index = 3, .is_vcpu = true } };

	script_switch(host, 0, 0, 11, SWITCH_RUNNABLE, 12);
	script_event(host, facts, NULL);
	assert_int_equal(script_thread(host, 11)->vcpu->index, 3);
	assert_int_equal(script_thread(host, 11)->guest->pid, 10);

	/* They may be read before an exit, and arrive after it. */
	script_switch(host, 6, 0, 12, SWITCH_EXITED, 11);
	facts.task.tid = 12;
	script_event(host, facts, NULL);
	assert_int_equal(host->vcpus.present.length, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_of_three_hypervisors),
		script_test(a_thread_that_inherits_the_name_is_no_vcpu),
		script_test(kvm_events_find_a_vcpu_and_split_its_time),
		script_test(blame_goes_by_time_held_and_follows_a_migration),
		script_test(a_heavy_culprit_is_found_among_many_light_ones),
		script_test(a_guest_is_blamed_after_it_has_gone),
		script_test(a_forgotten_threads_time_goes_to_nobody_else),
		script_test(idle_vcpus_cost_a_tick_nothing),
		script_test(facts_make_a_vcpu_of_a_thread_with_any_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
