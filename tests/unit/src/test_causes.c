/* Interrupts, long blocks and chains of sleeps, on schedules that no recording has. */
#include "tests/unit/src/rig.h"

#define SETTINGS(...) ((const char *[]){ __VA_ARGS__, NULL })
#define VCPU 11
#define NET_RX 3
#define DISK_IRQ 40

static void start_guest(struct rig *rig, const char *const *settings)
{
	rig_open(rig, settings);
	rig->host->model.kinds = event_kinds_on(TOPICS_OF_SCHEDULER | TOPIC_INTERRUPTS);
	script_task(rig->host, 0, EVENT_THREAD_DUMP, VCPU, 10, "CPU 0/KVM");
	script_switch(rig->host, 0, 0, 0, SWITCH_RUNNABLE, VCPU);
	script_switch(rig->host, 0, 1, 0, SWITCH_RUNNABLE, 0);
}

static const json_t *record_at(const struct rig *rig, size_t index, const char *rule,
			       const char *state)
{
	const json_t *record = json_array_get(rig->records, index);

	assert_string_equal(json_get_text(record, "rule", ""), rule);
	assert_string_equal(json_get_text(record, "state", ""), state);
	return record;
}

static const json_t *first_of(const json_t *object, const char *key)
{
	return json_array_get(json_object_get(object, key), 0);
}

/* NET_RX takes `percent` of each 100 ms of CPU 0, and a timer 1 ms in the midst of that. */
static void flood(struct rig *rig, int64_t from_ms, int64_t to_ms, int64_t percent)
{
	for (int64_t ms = from_ms; ms < to_ms; ms += 100) {
		script_interrupt(rig->host, ms + 1, 0, EVENT_SOFTIRQ_ENTRY, NET_RX, NULL);
		script_interrupt(rig->host, ms + 2, 0, EVENT_VECTOR_ENTRY, VECTOR_LOCAL_TIMER,
				 NULL);
		script_interrupt(rig->host, ms + 3, 0, EVENT_VECTOR_EXIT, VECTOR_LOCAL_TIMER, NULL);
		script_interrupt(rig->host, ms + 1 + percent, 0, EVENT_SOFTIRQ_EXIT, NET_RX, NULL);
	}
}

static void interrupts_have_a_delay_and_two_thresholds(void **state)
{
	struct rig rig;

	(void) state;
	start_guest(&rig, SETTINGS(NULL));
	flood(&rig, 0, 1000, 50);
	flood(&rig, 3000, 9000, 20);
	assert_int_equal(json_array_size(rig.records), 0);
	flood(&rig, 9000, 13000, 30);
	flood(&rig, 13000, 20000, 16);
	assert_int_equal(json_array_size(rig.records), 1);
	flood(&rig, 20000, 24000, 14);

	const json_t *alert = record_at(&rig, 0, "vcpu_interrupts", "firing");
	const json_t *timer = json_array_get(json_object_get(alert, "sources"), 1);

	assert_true(json_number_value(json_object_get(alert, "value")) == 30);
	assert_string_equal(json_get_text(timer, "kind", ""), "vector");
	assert_int_equal(json_get_integer(first_of(alert, "sources"), "held_ns", 0),
			 29 * json_get_integer(timer, "held_ns", 0));
	record_at(&rig, 1, "vcpu_interrupts", "resolved");
	rig_close(&rig);
}

static void an_interrupt_whose_exit_was_lost_does_not_last(void **state)
{
	struct rig rig;

	(void) state;
	start_guest(&rig, SETTINGS("trace_loss.enabled=no"));
	script_interrupt(rig.host, 10, 0, EVENT_SOFTIRQ_ENTRY, NET_RX, NULL);
	script_loss(rig.host, 12, 0, 20, 5);
	script_interrupt(rig.host, 15, 0, EVENT_IRQ_ENTRY, DISK_IRQ, "nvme0q1");
	script_switch(rig.host, 30, 0, 0, SWITCH_RUNNABLE, VCPU);
	script_time(rig.host, 9000);

	g_autoptr(json_t) answer = rig_ask(&rig, json_pack("{ss}", "question", "vcpus"));

	assert_int_equal(json_get_integer(first_of(answer, "vcpus"), "interrupt_ns", 0), MS(2));
	assert_int_equal(json_array_size(rig.records), 0);
	rig_close(&rig);
}

static void complete_io(struct rig *rig, int64_t ms, int32_t tid)
{
	script_interrupt(rig->host, ms, 1, EVENT_IRQ_ENTRY, DISK_IRQ, "nvme0q1");
	script_wake(rig->host, ms, 1, tid, 0);
	script_interrupt(rig->host, ms, 1, EVENT_IRQ_EXIT, DISK_IRQ, NULL);
	script_switch(rig->host, ms + 1, 0, 0, SWITCH_RUNNABLE, tid);
}

static void a_long_block_fires_while_it_lasts_and_resolves_with_its_cause(void **state)
{
	struct rig rig;

	(void) state;
	start_guest(&rig, SETTINGS(NULL));
	script_switch(rig.host, 10, 0, VCPU, SWITCH_BLOCKED, 0);
	complete_io(&rig, 5000, VCPU);
	script_switch(rig.host, 5010, 0, VCPU, SWITCH_UNINTERRUPTIBLE, 0);
	complete_io(&rig, 6000, VCPU);
	script_switch(rig.host, 6010, 0, VCPU, SWITCH_UNINTERRUPTIBLE, 0);
	script_time(rig.host, 7001);
	assert_int_equal(json_array_size(rig.records), 0);
	script_time(rig.host, 7101);
	assert_int_equal(json_get_integer(record_at(&rig, 0, "long_block", "firing"), "tid", 0),
			 VCPU);
	complete_io(&rig, 9010, VCPU);
	script_time(rig.host, 9201);

	const json_t *resolved = record_at(&rig, 1, "long_block", "resolved");

	assert_int_equal(json_get_integer(resolved, "blocked_ns", 0), MS(3000));
	assert_string_equal(json_get_text(first_of(resolved, "causes"), "kind", ""), "disk");
	assert_int_equal(json_get_integer(first_of(resolved, "causes"), "ns", 0), MS(3000));
	rig_close(&rig);
}

static void other_threads_blocks_count_only_by_name(void **state)
{
	struct rig rig;

	(void) state;
	start_guest(&rig, SETTINGS("long_block.comm=t6"));
	script_switch(rig.host, 1, 1, 0, SWITCH_RUNNABLE, 5);
	script_switch(rig.host, 2, 1, 5, SWITCH_UNINTERRUPTIBLE, 6);
	script_switch(rig.host, 3, 1, 6, SWITCH_UNINTERRUPTIBLE, 0);
	script_time(rig.host, 5000);
	assert_int_equal(json_array_size(rig.records), 1);
	assert_int_equal(json_get_integer(record_at(&rig, 0, "long_block", "firing"), "tid", 0), 6);
	rig_close(&rig);
}

static void a_block_that_may_have_ended_unseen_is_not_judged(void **state)
{
	struct rig rig;

	(void) state;
	start_guest(&rig, SETTINGS("trace_loss.enabled=no"));
	script_switch(rig.host, 10, 0, VCPU, SWITCH_UNINTERRUPTIBLE, 0);
	script_loss(rig.host, 500, 1, 600, 5);
	script_time(rig.host, 5000);
	complete_io(&rig, 5000, VCPU);
	script_time(rig.host, 6000);
	assert_int_equal(json_array_size(rig.records), 0);
	rig_close(&rig);
}

static void a_chain_beyond_the_depth_limit_is_unknown(void **state)
{
	const int32_t last = 120;
	struct rig rig;

	(void) state;
	start_guest(&rig, SETTINGS(NULL));
	script_switch(rig.host, 1, 1, 0, SWITCH_RUNNABLE, 100);
	for (int32_t tid = 100; tid < last; tid++)
		script_switch(rig.host, 2, 1, tid, SWITCH_BLOCKED, tid + 1);
	for (int32_t tid = last; tid > 100; tid--) {
		script_wake(rig.host, 1000 + last - tid, 1, tid - 1, 1);
		script_switch(rig.host, 1000 + last - tid, 1, tid, SWITCH_BLOCKED, tid - 1);
	}
	for (int32_t depth = 16; depth <= 17; depth++) {
		g_autoptr(json_t) answer = rig_ask(
			&rig, json_pack("{ss si so so}", "question", "why", "tid", last - depth,
					"from", json_time(AT(10)), "to", json_time(AT(910))));
		const json_t *cause = first_of(answer, "causes");

		assert_int_equal(json_get_integer(cause, "ns", 0), MS(900));
		assert_int_equal(json_array_size(json_object_get(cause, "through")), 16);
		assert_string_equal(json_get_text(cause, "kind", ""),
				    depth == 16 ? "running" : "unknown");
		assert_int_equal(json_is_true(json_object_get(answer, "truncated")), depth == 17);
	}
	rig_close(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(interrupts_have_a_delay_and_two_thresholds),
		cmocka_unit_test(an_interrupt_whose_exit_was_lost_does_not_last),
		cmocka_unit_test(a_long_block_fires_while_it_lasts_and_resolves_with_its_cause),
		cmocka_unit_test(other_threads_blocks_count_only_by_name),
		cmocka_unit_test(a_block_that_may_have_ended_unseen_is_not_judged),
		cmocka_unit_test(a_chain_beyond_the_depth_limit_is_unknown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
