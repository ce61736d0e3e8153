/* Schedules and traces that invite a false alert, a guess, or silence. */
#include "src/watch/local_plan.h"
#include "tests/unit/src/rig.h"

#define VCPU 11
#define HOG 5
#define NEEDED (event_kinds_on(TOPICS_OF_SCHEDULER))

static int open_rig(void **state)
{
	struct rig *rig = *state = g_new(struct rig, 1);

	rig_open(rig, (const char *[]){ "context_switch_spike.warmup=2s", NULL });
	rig->host->model.kinds = NEEDED;
	return 0;
}

static int close_rig(void **state)
{
	rig_close(*state);
	g_free(*state);
	return 0;
}

#define rig_test(function) cmocka_unit_test_setup_teardown(function, open_rig, close_rig)

static void start_guest(const struct rig *rig)
{
	script_task(rig->host, 0, EVENT_THREAD_DUMP, VCPU, 10, "CPU 0/KVM");
	script_switch(rig->host, 0, 0, 0, SWITCH_RUNNABLE, VCPU);
}

static uint64_t fired(const struct rig *rig)
{
	return rig->monitor.runtime.counters.alerts_fired;
}

static const char *first_alerts(const struct rig *rig, const char *key)
{
	return json_get_text(json_array_get(rig->records, 0), key, "null");
}

/* The message of that blind spot in `status`, or an empty text. For g_free(). */
static char *blind_spot(const struct rig *rig, const char *reason)
{
	g_autoptr(json_t) status = rig_ask(rig, json_pack("{ss}", "question", "status"));
	const json_t *spots = json_object_get(
		json_array_get(json_object_get(status, "sessions"), 0), "blind_spots");

	assert_non_null(json_object_get(status, "sessions"));
	for (size_t i = 0; i < json_array_size(spots); i++)
		if (!strcmp(json_get_text(json_array_get(spots, i), "reason", ""), reason))
			return g_strdup(json_get_text(json_array_get(spots, i), "message", ""));
	return g_strdup("");
}

static bool is_blind(const struct rig *rig, const char *reason, const char *remedy)
{
	g_autofree char *message = blind_spot(rig, reason);

	return *message && strstr(message, remedy);
}

/* 200 switches a second, and 20,000 for the first `burst_ms` of each period. */
static void chatter(const struct rig *rig, int64_t from_ms, int64_t to_ms, int64_t period_ms,
		    int64_t burst_ms)
{
	for (int64_t ms = from_ms; ms < to_ms; ms += 10) {
		for (int pair = (ms - from_ms) % period_ms < burst_ms ? 100 : 1; pair > 0; pair--) {
			script_switch(rig->host, ms + 1, 0, 0, SWITCH_RUNNABLE, HOG);
			script_switch(rig->host, ms + 1, 0, HOG, SWITCH_BLOCKED, 0);
		}
	}
}

static void a_spike_has_to_last_by_itself(void **state)
{
	const struct rig *rig = *state;

	chatter(rig, 0, 3000, 1000, 0);
	chatter(rig, 3000, 9000, 6000, 300);
	chatter(rig, 9000, 15000, 6000, 900);
	assert_int_equal(fired(rig), 0);
	chatter(rig, 15000, 21000, 6000, 1200);
	assert_int_equal(fired(rig), 1);
}

static void a_spike_that_recurs_fires(void **state)
{
	const struct rig *rig = *state;

	chatter(rig, 0, 3000, 1000, 0);
	chatter(rig, 3000, 5000, 800, 100);
	assert_int_equal(fired(rig), 1);
	chatter(rig, 5000, 10000, 1000, 0);
	chatter(rig, 10000, 14000, 2000, 300);
	assert_int_equal(fired(rig), 1);
	chatter(rig, 14000, 30000, 2000, 300);
	assert_int_equal(fired(rig), 2);
}

static void steal(const struct rig *rig, int64_t from_ms, int64_t to_ms, int64_t period_ms,
		  int64_t taken_ms)
{
	for (int64_t ms = from_ms; ms < to_ms; ms += period_ms) {
		script_switch(rig->host, ms + 1, 0, VCPU, SWITCH_RUNNABLE, HOG);
		script_switch(rig->host, ms + 1 + taken_ms, 0, HOG, SWITCH_BLOCKED, VCPU);
	}
}

static void preemption_has_to_last_or_recur(void **state)
{
	const struct rig *rig = *state;

	start_guest(rig);
	steal(rig, 0, 1700, 100, 80);
	script_time(rig->host, 10000);
	assert_int_equal(fired(rig), 0);
	steal(rig, 10000, 14000, 900, 200);
	assert_string_equal(first_alerts(rig, "rule"), "vcpu_preemption");
}

static void with_no_migrations_only_an_ended_wait_has_a_culprit(void **state)
{
	const struct rig *rig = *state;
	struct blame blame = { 0 };

	rig->host->model.kinds = NEEDED & ~EVENT_BIT(EVENT_MIGRATE);
	start_guest(rig);
	script_switch(rig->host, 0, 1, 0, SWITCH_RUNNABLE, 6);
	steal(rig, 0, 100, 100, 50);
	script_switch(rig->host, 100, 0, VCPU, SWITCH_RUNNABLE, HOG);
	script_switch(rig->host, 600, 1, 6, SWITCH_BLOCKED, VCPU);
	script_time(rig->host, 2001);
	assert_string_equal(first_alerts(rig, "rule"), "vcpu_stall");
	assert_string_equal(first_alerts(rig, "cause"), "null");
	blame_waits(&rig->host->sched, script_thread(rig->host, VCPU), AT(0), AT(700), NULL,
		    &blame);
	assert_int_equal(blame.by_kind[CULPRIT_HOST_TASK], MS(50));
	assert_int_equal(blame.by_kind[CULPRIT_UNKNOWN], MS(500));
	assert_true(is_blind(rig, "missing_kernel_events", "--session=session sched_migrate_task"));
	blame_release(&blame);
}

static struct time_split split_of(const struct rig *rig, int32_t tid, int64_t from_ms,
				  int64_t to_ms)
{
	struct time_split split = { 0 };

	status_split(&rig->host->sched, script_thread(rig->host, tid), AT(from_ms), AT(to_ms),
		     &split);
	return split;
}

static void with_no_wakeup_new_a_first_wait_is_unknown(void **state)
{
	const struct rig *rig = *state;

	rig->host->model.kinds = NEEDED & ~EVENT_BIT(EVENT_WAKEUP_NEW);
	start_guest(rig);
	script_task(rig->host, 10, EVENT_FORK, 7, 7, "child");
	script_switch(rig->host, 50, 0, VCPU, SWITCH_BLOCKED, 7);
	script_time(rig->host, 2001);
	assert_int_equal(split_of(rig, 7, 10, 50).unknown, MS(40));
	assert_true(is_blind(rig, "missing_kernel_events", "sched_wakeup_new"));
}

static void a_waking_before_the_switch_out_begins_a_wait_if_none_follows(void **state)
{
	const struct rig *rig = *state;

	start_guest(rig);
	rig->host->model.kinds ^= EVENT_BIT(EVENT_WAKEUP) | EVENT_BIT(EVENT_WAKING);
	script_task(rig->host, 99, EVENT_WAKING, VCPU, 0, NULL);
	script_switch(rig->host, 100, 0, VCPU, SWITCH_BLOCKED, HOG);
	script_task(rig->host, 900, EVENT_WAKING, VCPU, 0, NULL);
	script_switch(rig->host, 910, 0, HOG, SWITCH_BLOCKED, VCPU);
	script_time(rig->host, 1001);
	assert_int_equal(split_of(rig, VCPU, 100, 910).blocked, MS(800));
	assert_int_equal(fired(rig), 0);
	script_task(rig->host, 1099, EVENT_WAKING, VCPU, 0, NULL);
	script_switch(rig->host, 1100, 0, VCPU, SWITCH_BLOCKED, HOG);
	script_switch(rig->host, 1500, 0, HOG, SWITCH_BLOCKED, VCPU);
	script_time(rig->host, 1601);
	assert_int_equal(split_of(rig, VCPU, 1000, 1600).wait, MS(400));
	assert_string_equal(first_alerts(rig, "cause"), "host_task");
}

static void a_trace_with_no_switches_from_idle_has_no_stalls(void **state)
{
	const struct rig *rig = *state;

	script_task(rig->host, 0, EVENT_THREAD_DUMP, VCPU, 10, "CPU 0/KVM");
	for (int64_t ms = 0; ms < 6000; ms += 1000) {
		script_switch(rig->host, ms, 0, VCPU, SWITCH_BLOCKED, 0);
		script_task(rig->host, ms + 100, EVENT_WAKEUP, VCPU, 0, NULL);
	}
	assert_int_equal(fired(rig), 0);
	assert_true(is_blind(rig, "missing_switches", "no filter"));

	/* Once they are there, an idle CPU is believed again. */
	script_switch(rig->host, 5101, 0, 0, SWITCH_RUNNABLE, VCPU);
	script_switch(rig->host, 5200, 0, VCPU, SWITCH_RUNNABLE, 0);
	script_time(rig->host, 70000);
	assert_string_equal(first_alerts(rig, "cause"), "idle_cpu");
	assert_false(is_blind(rig, "missing_switches", ""));
}

static void a_thread_that_is_woken_on_an_idle_cpu_was_frozen(void **state)
{
	const struct rig *rig = *state;

	start_guest(rig);
	script_switch(rig->host, 100, 0, VCPU, SWITCH_RUNNABLE_OR_FROZEN, 0);
	script_task(rig->host, 300, EVENT_WAKEUP, VCPU, 0, NULL);
	script_switch(rig->host, 301, 0, 0, SWITCH_RUNNABLE, VCPU);
	script_switch(rig->host, 400, 0, VCPU, SWITCH_RUNNABLE_OR_FROZEN, 0);
	script_switch(rig->host, 500, 0, 0, SWITCH_RUNNABLE, VCPU);
	assert_int_equal(split_of(rig, VCPU, 0, 500).blocked, MS(200));
	assert_int_equal(
		vcpu_totals(&rig->host->vcpus, script_thread(rig->host, VCPU)->vcpu).steal_ns,
		MS(101));
}

static void every_hypervisors_vcpus_are_found(void **state)
{
	static const char *const names[] = { "CPU 3/KVM",    "fc_vcpu 3",  "vcpu3",
					     "crosvm_vcpu3", "kvm-vcpu-3", "db_vcpu3" };
	const struct rig *rig = *state;

	rig->session->scope.view.health = &(const struct health){ 0 };
	script_task(rig->host, 0, EVENT_THREAD_DUMP, 9, 9, "kvm-vcpu-");
	script_time(rig->host, 5001);
	assert_true(is_blind(rig, "no_vcpus", "kvm_userspace_exit"));
	for (int32_t i = 0; i < (int32_t) G_N_ELEMENTS(names); i++) {
		script_task(rig->host, 5001, EVENT_THREAD_DUMP, 20 + i, 20 + i, names[i]);
		assert_int_equal(script_thread(rig->host, 20 + i)->vcpu->index, 3);
	}
	script_time(rig->host, 6001);
	assert_false(is_blind(rig, "no_vcpus", ""));
	rig->session->scope.view.health = NULL;
}

static void local_tracing_finds_unnamed_vcpus_cheaply(void **state)
{
	const struct rig *rig = *state;
	const struct analysis *analysis = &rig->monitor.analysis;
	const struct tracer_options options =
		local_plan(settings_of(&rig->monitor.config->settings, &watch_options),
			   &analysis->settings->reader.calls, analysis->alerts.rules, TRACER_LTTNG)
			.session;

	assert_true(options.event_kinds & EVENT_BIT(EVENT_KVM_OTHER));
	assert_false(options.event_kinds & EVENT_BIT(EVENT_KVM_EXIT));
}

static void a_worker_with_no_fork_belongs_to_its_guest(void **state)
{
	const struct rig *rig = *state;

	start_guest(rig);
	script_task(rig->host, 1, EVENT_WAKEUP_NEW, 30, 0, "vhost-10");
	script_task(rig->host, 1, EVENT_WAKEUP_NEW, 31, 0, "vhost-11");
	script_task(rig->host, 1, EVENT_WAKEUP_NEW, 32, 0, "kvm-nx-lpage-re");
	for (int32_t tid = 30; tid <= 32; tid++)
		assert_int_equal(script_thread(rig->host, tid)->pid, 10);
	script_task(rig->host, 2, EVENT_FORK, 33, 33, "kthreadd");
	script_task(rig->host, 2, EVENT_WAKEUP_NEW, 33, 0, "vhost-10");
	assert_int_equal(script_thread(rig->host, 33)->pid, 33);
}

static void a_cpu_with_no_stream_is_a_blind_spot(void **state)
{
	const struct rig *rig = *state;

	start_guest(rig);
	script_switch(rig->host, 10, 0, VCPU, SWITCH_BLOCKED, 0);
	script_task(rig->host, 20, EVENT_WAKEUP, VCPU, 3, NULL);
	script_time(rig->host, 3001);
	assert_int_equal(fired(rig), 0);
	assert_true(is_blind(rig, "silent_cpu", "CPU 3"));
}

static void a_loss_is_a_blind_spot_for_a_while(void **state)
{
	const struct rig *rig = *state;

	start_guest(rig);
	script_loss(rig->host, 2000, 0, 2500, 7);
	script_time(rig->host, 3001);
	assert_true(is_blind(rig, "lost_events", "trace_loss"));
	script_time(rig->host, 14001);
	assert_false(is_blind(rig, "lost_events", ""));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(a_spike_has_to_last_by_itself),
		rig_test(a_spike_that_recurs_fires),
		rig_test(preemption_has_to_last_or_recur),
		rig_test(with_no_migrations_only_an_ended_wait_has_a_culprit),
		rig_test(with_no_wakeup_new_a_first_wait_is_unknown),
		rig_test(a_waking_before_the_switch_out_begins_a_wait_if_none_follows),
		rig_test(a_trace_with_no_switches_from_idle_has_no_stalls),
		rig_test(a_thread_that_is_woken_on_an_idle_cpu_was_frozen),
		rig_test(every_hypervisors_vcpus_are_found),
		rig_test(local_tracing_finds_unnamed_vcpus_cheaply),
		rig_test(a_worker_with_no_fork_belongs_to_its_guest),
		rig_test(a_cpu_with_no_stream_is_a_blind_spot),
		rig_test(a_loss_is_a_blind_spot_for_a_while),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
