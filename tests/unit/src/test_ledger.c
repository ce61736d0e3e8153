/* The counters behind /metrics, as vCPUs, guests and sessions come and go. */
#include "src/commands/monitor.h"
#include "src/outputs/metrics/pages.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define HOG_TID 900
#define STEAL "schedwatch_vcpu_steal_seconds_total{host=\"hv\",session=\"s\","
#define WAITS "schedwatch_guest_wait_seconds_count{host=\"hv\",session=\"s\","
#define ABSENT (-1)

struct scene {
	struct monitor monitor;
	struct session *session;
	struct ledger *ledger;
	int64_t trace_time;
	double now;
};

static int set_up(void **state)
{
	static const struct cli_command command = { .name = "test" };
	char name[] = "test", quiet[] = "--quiet";
	const char *const *operands;
	struct flags *flags = monitor_parse_flags(&command, FOR_WATCH, 2,
						  (char *[]){ name, quiet, NULL }, NULL, &operands);
	struct scene *scene = *state = g_new0(struct scene, 1);
	struct failure failure;

	assert_true(monitor_open(&scene->monitor, MONITOR_SILENT, flags_load(flags, &failure),
				 &failure));
	flags_free(flags);
	scene->session = session_begin(&scene->monitor.analysis, "hv", "s", NULL);
	scene->ledger = ledger_new();
	scene->trace_time = 1000 * NS_PER_S;
	return 0;
}

static int tear_down(void **state)
{
	struct scene *scene = *state;

	session_end(scene->session);
	ledger_free(scene->ledger);
	monitor_close(&scene->monitor);
	g_free(scene);
	return 0;
}

static void apply(struct scene *scene, struct event event)
{
	event.time = ++scene->trace_time;
	session_apply(scene->session, &(struct event_batch){ &event, 1, "", 1 });
}

static struct comm vcpu_name(int index)
{
	struct comm comm = { 0 };

	g_snprintf(comm.text, sizeof(comm.text), "CPU %d/KVM", index);
	return comm;
}

static void announce(struct scene *scene, int32_t tid, int32_t pid, int index)
{
	apply(scene, (struct event){ .kind = EVENT_THREAD_DUMP,
				     .task = { vcpu_name(index), tid, pid, ID_UNKNOWN } });
}

static void swap(struct scene *scene, struct comm prev_comm, int32_t prev, struct comm next_comm,
		 int32_t next, enum switch_reason reason)
{
	apply(scene, (struct event){ .kind = EVENT_SWITCH,
				     .sched_switch = { prev_comm, next_comm, prev, next, ID_UNKNOWN,
						       reason } });
}

/* The vCPU runs, is preempted for one second, runs, and leaves its CPU for `reason`. */
static void steal_a_second(struct scene *scene, int32_t tid, int index, enum switch_reason reason)
{
	const struct comm hog = { "hog" }, name = vcpu_name(index);

	swap(scene, hog, HOG_TID, name, tid, SWITCH_RUNNABLE);
	swap(scene, name, tid, hog, HOG_TID, SWITCH_RUNNABLE);
	scene->trace_time += NS_PER_S - 1;
	swap(scene, hog, HOG_TID, name, tid, SWITCH_RUNNABLE);
	swap(scene, name, tid, hog, HOG_TID, reason);
	scene->trace_time += TICK_NS;
	apply(scene, (struct event){ .kind = EVENT_TIME });
}

static void end_session(struct scene *scene)
{
	ledger_end_session(scene->ledger, &scene->session->scope.view, scene->now);
	g_clear_pointer(&scene->session, session_end);
}

/* The value of a series, which may come only once. */
static int scrape(struct scene *scene, const char *series)
{
	g_autoptr(GString) page = g_string_new(NULL);

	ledger_update(scene->ledger, scene->monitor.analysis.alerts.scopes, scene->now);

	struct statement *statement = statement_new(scene->ledger);

	page_host_metrics(page, statement);
	statement_free(statement);

	const char *found = strstr(page->str, series);

	if (!found)
		return ABSENT;
	assert_null(strstr(found + 1, series));
	return (int) g_ascii_strtod(found + strlen(series), NULL);
}

static void test_departed_vcpu_stays_as_long_as_its_guest(void **state)
{
	struct scene *scene = *state;

	announce(scene, 11, 10, 0);
	announce(scene, 12, 10, 1);
	steal_a_second(scene, 12, 1, SWITCH_EXITED);
	assert_int_equal(scrape(scene, STEAL "vm=\"pid-10\",vcpu=\"1\"}"), 1);

	scene->now += 2 * LEDGER_GRACE_S;
	assert_int_equal(scrape(scene, WAITS "vm=\"pid-10\"}"), 1);
	announce(scene, 13, 10, 1);
	steal_a_second(scene, 13, 1, SWITCH_BLOCKED);
	assert_int_equal(scrape(scene, STEAL "vm=\"pid-10\",vcpu=\"1\"}"), 2);
}

static void test_guest_expires_after_the_grace(void **state)
{
	struct scene *scene = *state;

	announce(scene, 11, 10, 0);
	steal_a_second(scene, 11, 0, SWITCH_EXITED);
	assert_int_equal(scrape(scene, WAITS "vm=\"pid-10\"}"), 1);
	scene->now += LEDGER_GRACE_S - 1;
	assert_int_equal(scrape(scene, WAITS "vm=\"pid-10\"}"), 1);
	for (int i = 0; i < 2; i++) {
		scene->now += 2;
		assert_int_equal(scrape(scene, "vm="), ABSENT);
	}
	assert_int_equal(scene->ledger->guest_bytes, 0);
}

static void test_recreated_session_carries_on_and_then_expires(void **state)
{
	struct scene *scene = *state;

	for (int round = 1; round <= 2; round++) {
		if (!scene->session)
			scene->session = session_begin(&scene->monitor.analysis, "hv", "s", NULL);
		announce(scene, 11, 10, 0);
		steal_a_second(scene, 11, 0, SWITCH_BLOCKED);
		end_session(scene);
		scene->now += LEDGER_GRACE_S - 1;
		assert_int_equal(scrape(scene, STEAL "vm=\"pid-10\",vcpu=\"0\"}"), round);
	}
	scene->now += 2;
	assert_int_equal(scrape(scene, "host="), ABSENT);
}

static void test_vcpus_take_their_past_to_their_guests(void **state)
{
	struct scene *scene = *state;

	steal_a_second(scene, 11, 0, SWITCH_BLOCKED);
	steal_a_second(scene, 21, 0, SWITCH_BLOCKED);
	assert_int_equal(scrape(scene, STEAL "vm=\"unknown\",vcpu=\"0\"}"), 2);
	announce(scene, 11, 10, 0);
	assert_int_equal(scrape(scene, STEAL "vm=\"unknown\",vcpu=\"0\"}"), 2);
	assert_int_equal(scrape(scene, STEAL "vm=\"pid-10\",vcpu=\"0\"}"), 1);
	announce(scene, 21, 20, 0);
	assert_int_equal(scrape(scene, "vm=\"unknown\""), ABSENT);
	assert_int_equal(scrape(scene, WAITS "vm=\"pid-20\"}"), 1);
}

static void test_oldest_ended_sessions_go_first_at_the_limit(void **state)
{
	struct scene *scene = *state;

	end_session(scene);
	scene->now += LEDGER_GRACE_S - 1;
	for (int i = 0; i < LEDGER_SESSION_LIMIT; i++) {
		g_autofree char *name = g_strdup_printf("%d", i);

		scene->session = session_begin(&scene->monitor.analysis, "hv", name, NULL);
		end_session(scene);
	}
	assert_int_equal(scrape(scene, "session=\"s\""), ABSENT);
	assert_int_equal(g_tree_nnodes(scene->ledger->sessions), LEDGER_SESSION_LIMIT);
	assert_int_equal(scene->ledger->refused, 1);
}

static void test_a_crowd_of_short_lives_is_summed_and_not_lost(void **state)
{
	struct scene *scene = *state;
	const int beyond = 2 * DEPARTED_VCPU_LIMIT;

	for (int i = 0; i < LEDGER_DEPARTED_LIMIT + beyond; i++) {
		announce(scene, 1001 + 2 * i, 1000 + 2 * i, 0);
		steal_a_second(scene, 1001 + 2 * i, 0, SWITCH_EXITED);
		ledger_take_departed(scene->ledger, &scene->session->scope.view, scene->now);
	}
	assert_int_equal(scrape(scene, STEAL "vm=\"pid-1000\",vcpu=\"0\"}"), 1);
	assert_int_equal(scrape(scene, STEAL "vm=\"(others)\",vcpu=\"unknown\"}"), beyond);
	assert_int_equal(scene->ledger->refused, beyond);

	announce(scene, 11, 10, 0);
	steal_a_second(scene, 11, 0, SWITCH_BLOCKED);
	assert_int_equal(scrape(scene, STEAL "vm=\"pid-10\",vcpu=\"0\"}"), 1);
	steal_a_second(scene, 11, 0, SWITCH_EXITED);
	assert_int_equal(scrape(scene, "vm=\"pid-10\""), ABSENT);
	assert_int_equal(scrape(scene, STEAL "vm=\"(others)\",vcpu=\"unknown\"}"), beyond + 2);
	scene->now += LEDGER_GRACE_S + 1;
	end_session(scene);
	scene->now += LEDGER_GRACE_S + 1;
	assert_int_equal(scrape(scene, "vm="), ABSENT);
	assert_int_equal(scene->ledger->guest_bytes, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(test_departed_vcpu_stays_as_long_as_its_guest),
		TEST(test_guest_expires_after_the_grace),
		TEST(test_recreated_session_carries_on_and_then_expires),
		TEST(test_vcpus_take_their_past_to_their_guests),
		TEST(test_a_crowd_of_short_lives_is_summed_and_not_lost),
		TEST(test_oldest_ended_sessions_go_first_at_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
