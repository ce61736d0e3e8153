/* The rules on schedules that no recording has. */
#include "tests/unit/src/rig.h"

#define DEFAULTS ((const char *[]){ NULL })
#define SETTINGS(...) ((const char *[]){ __VA_ARGS__, NULL })
#define VCPU 11

static size_t firing(const struct rig *rig)
{
	g_autoptr(GPtrArray) records = scope_list_firing(&rig->session->scope, false);

	return records->len;
}

static void start_guest(struct rig *rig, const char *const *settings)
{
	rig_open(rig, settings);
	script_task(rig->host, 0, EVENT_THREAD_DUMP, VCPU, 10, "CPU 0/KVM");
	script_switch(rig->host, 0, 0, 0, SWITCH_RUNNABLE, VCPU);
}

/* Thread 5 takes `percent` of each 100 ms from the vCPU. */
static void steal(struct rig *rig, int64_t from_ms, int64_t to_ms, int64_t percent)
{
	for (int64_t ms = from_ms; ms < to_ms; ms += 100) {
		script_switch(rig->host, ms + 1, 0, VCPU, SWITCH_RUNNABLE, 5);
		script_switch(rig->host, ms + 1 + percent, 0, 5, SWITCH_BLOCKED, VCPU);
	}
}

/* Each CPU makes that many switches a second, between the idle task and a thread of its own. */
static void chatter(struct rig *rig, int64_t from_ms, int64_t to_ms, const int64_t rates[2])
{
	for (int64_t ms = from_ms; ms < to_ms; ms += 20) {
		for (int32_t cpu = 0; cpu < 2; cpu++) {
			for (int64_t pair = 0; pair < rates[cpu] / 100; pair++) {
				script_switch(rig->host, ms, cpu, 0, SWITCH_RUNNABLE, 20 + cpu);
				script_switch(rig->host, ms, cpu, 20 + cpu, SWITCH_BLOCKED, 0);
			}
		}
	}
}

static void preemption_has_a_delay_and_two_thresholds(void **state)
{
	struct rig rig;

	(void) state;
	start_guest(&rig, DEFAULTS);
	steal(&rig, 0, 1000, 50);
	steal(&rig, 3000, 9000, 9);
	assert_int_equal(rig.monitor.runtime.counters.alerts_fired, 0);
	steal(&rig, 9000, 12000, 20);
	steal(&rig, 12000, 20000, 7);
	assert_int_equal(firing(&rig), 1);
	steal(&rig, 20000, 23000, 3);
	assert_int_equal(firing(&rig), 0);
	assert_int_equal(rig.monitor.runtime.counters.alerts_fired, 1);
	rig_close(&rig);
}

static void a_stall_that_ends_between_ticks_still_fires(void **state)
{
	struct rig rig;

	(void) state;
	start_guest(&rig, DEFAULTS);
	script_switch(rig.host, 10, 0, VCPU, SWITCH_RUNNABLE, 5);
	script_switch(rig.host, 260, 0, 5, SWITCH_BLOCKED, VCPU);
	script_switch(rig.host, 1010, 0, VCPU, SWITCH_RUNNABLE, 5);
	assert_int_equal(firing(&rig), 0);
	script_switch(rig.host, 1261, 0, 5, SWITCH_BLOCKED, VCPU);
	script_time(rig.host, 1301);
	assert_int_equal(firing(&rig), 1);
	rig_close(&rig);
}

static void a_gap_neither_resolves_nor_repeats_an_alert(void **state)
{
	struct rig rig;

	(void) state;
	start_guest(&rig, DEFAULTS);
	steal(&rig, 0, 4000, 50);
	script_switch(rig.host, 4000, 0, VCPU, SWITCH_RUNNABLE, 5);
	host_skip_gap(rig.host, AT(60000), AT(60100));
	script_time(rig.host, 70000);
	assert_int_equal(firing(&rig), 1);
	steal(&rig, 70000, 75000, 50);
	assert_int_equal(firing(&rig), 1);
	script_switch(rig.host, 75000, 0, VCPU, SWITCH_EXITED, 0);
	script_time(rig.host, 75101);
	assert_int_equal(firing(&rig), 0);
	assert_int_equal(rig.monitor.runtime.counters.alerts_fired, 1);
	rig_close(&rig);
}

static void a_stricter_rule_applies_to_its_guests_only(void **state)
{
	struct rig rig;

	(void) state;
	start_guest(&rig, SETTINGS("guests.10=db1", "vcpu_preemption:db.vm=db*",
				   "vcpu_preemption:db.above=2%", "vcpu_preemption:web.vm=web*",
				   "vcpu_preemption:web.above=2%"));
	steal(&rig, 0, 4000, 4);

	assert_int_equal(json_array_size(rig.records), 1);
	assert_string_equal(json_get_text(json_array_get(rig.records, 0), "name", ""),
			    "vcpu_preemption:db");
	rig_close(&rig);
}

static void a_spike_needs_warmup_and_a_rise_of_the_host(void **state)
{
	struct rig rig;

	(void) state;
	rig_open(&rig, DEFAULTS);
	chatter(&rig, 0, 3000, (int64_t[]){ 100, 100 });
	chatter(&rig, 3000, 35000, (int64_t[]){ 5000, 100 });
	chatter(&rig, 35000, 45000, (int64_t[]){ 100, 5000 });
	assert_int_equal(rig.monitor.runtime.counters.alerts_fired, 0);
	chatter(&rig, 45000, 48000, (int64_t[]){ 100, 40000 });
	assert_int_equal(firing(&rig), 1);
	rig_close(&rig);
}

static void a_spike_is_not_learnt_until_it_is_accepted(void **state)
{
	struct rig rig;

	(void) state;
	rig_open(&rig, DEFAULTS);
	chatter(&rig, 0, 31000, (int64_t[]){ 100, 100 });
	chatter(&rig, 31000, 625000, (int64_t[]){ 1200, 100 });
	assert_int_equal(firing(&rig), 1);
	chatter(&rig, 625000, 650000, (int64_t[]){ 1200, 100 });
	assert_int_equal(firing(&rig), 0);
	assert_int_equal(rig.monitor.runtime.counters.alerts_fired, 1);
	rig_close(&rig);
}

static void a_fixed_limit_needs_no_warmup(void **state)
{
	struct rig rig;

	(void) state;
	rig_open(&rig, SETTINGS("context_switch_spike.limit=500/s"));
	chatter(&rig, 0, 3000, (int64_t[]){ 100, 800 });
	assert_int_equal(firing(&rig), 1);
	rig_close(&rig);
}

static void a_storm_that_overflows_the_buffers_is_reported(void **state)
{
	struct rig rig;

	(void) state;
	rig_open(&rig, SETTINGS("trace_loss.enabled=no"));
	chatter(&rig, 0, 31000, (int64_t[]){ 100, 100 });
	script_loss(rig.host, 31000, 1, 35000, 400);
	chatter(&rig, 31000, 31020, (int64_t[]){ 100, 1000 });
	chatter(&rig, 31020, 35000, (int64_t[]){ 100, 0 });
	chatter(&rig, 35000, 40000, (int64_t[]){ 100, 100 });
	assert_int_equal(rig.monitor.runtime.counters.alerts_fired, 0);
	script_loss(rig.host, 40000, 1, 44000, 200000);
	chatter(&rig, 40000, 40020, (int64_t[]){ 100, 10000 });
	chatter(&rig, 40020, 43000, (int64_t[]){ 100, 0 });
	assert_int_equal(firing(&rig), 1);
	rig_close(&rig);
}

static void a_call_whose_exit_may_be_lost_is_not_slow(void **state)
{
	struct rig rig;

	(void) state;
	rig_open(&rig, SETTINGS("slow_function.function=0x7", "trace_loss.enabled=no"));
	script_call(rig.host, 0, EVENT_CALL_ENTRY, 5, 7, false);
	script_user_loss(rig.host, 1, 9);
	script_call(rig.host, 10, EVENT_CALL_ENTRY, 6, 7, false);
	script_call(rig.host, 20, EVENT_CALL_ENTRY, 6, 7, false);
	script_time(rig.host, 3000);
	assert_int_equal(firing(&rig), 1);
	script_call(rig.host, 3000, EVENT_CALL_EXIT, 6, 7, false);
	script_call(rig.host, 3000, EVENT_CALL_EXIT, 6, 7, false);
	script_time(rig.host, 3101);
	assert_int_equal(firing(&rig), 0);
	rig_close(&rig);
}

static void a_stale_frame_does_not_hide_later_slow_calls(void **state)
{
	struct rig rig;

	(void) state;
	rig_open(&rig, SETTINGS("slow_function.function=0x7", "trace_loss.enabled=no"));
	script_call(rig.host, 0, EVENT_CALL_ENTRY, 5, 7, false);
	script_user_loss(rig.host, 1, 9);
	script_call(rig.host, 10, EVENT_CALL_ENTRY, 5, 7, false);
	script_time(rig.host, 1200);
	assert_int_equal(firing(&rig), 1);
	rig_close(&rig);
}

static void a_wake_up_before_its_cpus_stream_begins_is_no_stall(void **state)
{
	struct rig rig;

	(void) state;
	start_guest(&rig, DEFAULTS);
	script_switch(rig.host, 1, 0, VCPU, SWITCH_BLOCKED, 0);
	script_task(rig.host, 2, EVENT_WAKEUP, VCPU, 1, NULL);
	script_event(rig.host,
		     (struct event){ .time = AT(5000), .cpu = 1, .kind = EVENT_STREAM_BEGIN },
		     NULL);
	script_switch(rig.host, 5001, 1, 0, SWITCH_RUNNABLE, 5);
	script_switch(rig.host, 5500, 1, 5, SWITCH_BLOCKED, VCPU);
	script_time(rig.host, 6000);
	assert_int_equal(rig.monitor.runtime.counters.alerts_fired, 0);
	rig_close(&rig);
}

static void a_guest_that_went_unseen_does_not_fire_for_ever(void **state)
{
	struct rig rig;

	(void) state;
	start_guest(&rig, DEFAULTS);
	steal(&rig, 0, 4000, 50);
	host_skip_gap(rig.host, AT(3600000), AT(3600100));
	script_time(rig.host, 3600000 + 590000);
	assert_int_equal(firing(&rig), 1);
	script_time(rig.host, 3600000 + 610000);
	assert_int_equal(firing(&rig), 0);
	rig_close(&rig);
}

/* Threads 6 and 7 take turns for 9 s while the vCPU waits. Returns the two records. */
static json_t *long_stall(const char *history, bool in_doubt)
{
	struct rig rig;

	start_guest(&rig, SETTINGS("vcpu_stall.above=5s", "vcpu_preemption.enabled=no",
				   "trace_loss.enabled=no", history));
	script_switch(rig.host, 1, 0, VCPU, SWITCH_BLOCKED, 5);
	script_switch(rig.host, 2, 1, 0, SWITCH_RUNNABLE, VCPU);
	script_switch(rig.host, 10, 1, VCPU, SWITCH_RUNNABLE, 7);
	if (in_doubt)
		script_loss(rig.host, 15, 0, 20, 1);
	for (int64_t ms = 20; ms < 9020; ms += 30) {
		script_switch(rig.host, ms, 1, 7, SWITCH_RUNNABLE, 6);
		script_switch(rig.host, ms + 20, 1, 6, SWITCH_RUNNABLE, 7);
	}
	script_switch(rig.host, 9010, 1, 7, SWITCH_BLOCKED, VCPU);
	script_time(rig.host, 12000);

	json_t *records = json_incref(rig.records);

	rig_close(&rig);
	return records;
}

static void blame_does_not_depend_on_the_history(void **state)
{
	(void) state;
	for (int in_doubt = 0; in_doubt <= 1; in_doubt++) {
		g_autoptr(json_t) short_of_it = long_stall("schedwatch.history=0", in_doubt);
		g_autoptr(json_t) with_plenty = long_stall("schedwatch.history=1h", in_doubt);
		const json_t *culprits =
			json_object_get(json_array_get(short_of_it, 1), "culprits");

		assert_true(json_equal(short_of_it, with_plenty));
		assert_int_equal(json_get_integer(json_array_get(culprits, 0), "held_ns", 0),
				 MS(6000));
		assert_int_equal(json_get_integer(json_array_get(culprits, 1), "held_ns", 0),
				 MS(3000));
	}
}

static void a_call_is_split_whole_however_short_the_history(void **state)
{
	struct rig rig;

	(void) state;
	rig_open(&rig, SETTINGS("slow_function.function=0x7", "slow_function.above=3s",
				"schedwatch.history=0"));
	script_switch(rig.host, 0, 0, 0, SWITCH_RUNNABLE, 5);
	script_call(rig.host, 0, EVENT_CALL_ENTRY, 5, 7, false);
	for (int64_t ms = 0; ms < 10000; ms += 10) {
		script_switch(rig.host, ms + 3, 0, 5, SWITCH_BLOCKED, 0);
		script_switch(rig.host, ms + 10, 0, 0, SWITCH_RUNNABLE, 5);
	}
	script_call(rig.host, 10000, EVENT_CALL_EXIT, 5, 7, false);
	script_time(rig.host, 10200);
	assert_int_equal(json_get_integer(json_array_get(rig.records, 1), "run_ns", 0), MS(3000));
	assert_int_equal(json_get_integer(json_array_get(rig.records, 1), "blocked_ns", 0),
			 MS(7000));
	rig_close(&rig);
}

static void a_range_may_start_at_an_event_of_no_use(void **state)
{
	struct rig rig;

	(void) state;
	rig_open(&rig, DEFAULTS);
	script_event(rig.host, (struct event){ .time = AT(1), .kind = EVENT_SKIPPED }, NULL);
	script_switch(rig.host, 2, 0, 0, SWITCH_RUNNABLE, 5);
	script_time(rig.host, 500);
	for (int64_t ms = 0; ms <= 1; ms++) {
		g_autoptr(json_t) answer = rig_ask(
			&rig, json_pack("{ss so}", "question", "usage", "from", json_time(AT(ms))));
		const json_t *row = json_array_get(json_object_get(answer, "threads"), 0);

		assert_int_equal(json_get_integer(row, "run_ns", -1), ms ? MS(498) : -1);
	}
	rig_close(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(preemption_has_a_delay_and_two_thresholds),
		cmocka_unit_test(a_stall_that_ends_between_ticks_still_fires),
		cmocka_unit_test(a_gap_neither_resolves_nor_repeats_an_alert),
		cmocka_unit_test(a_stricter_rule_applies_to_its_guests_only),
		cmocka_unit_test(a_spike_needs_warmup_and_a_rise_of_the_host),
		cmocka_unit_test(a_spike_is_not_learnt_until_it_is_accepted),
		cmocka_unit_test(a_fixed_limit_needs_no_warmup),
		cmocka_unit_test(a_storm_that_overflows_the_buffers_is_reported),
		cmocka_unit_test(a_call_whose_exit_may_be_lost_is_not_slow),
		cmocka_unit_test(a_stale_frame_does_not_hide_later_slow_calls),
		cmocka_unit_test(a_wake_up_before_its_cpus_stream_begins_is_no_stall),
		cmocka_unit_test(a_guest_that_went_unseen_does_not_fire_for_ever),
		cmocka_unit_test(blame_does_not_depend_on_the_history),
		cmocka_unit_test(a_call_is_split_whole_however_short_the_history),
		cmocka_unit_test(a_range_may_start_at_an_event_of_no_use),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
