#include "tests/unit/providers/script.h"

static int64_t waited(const struct host *host, int32_t tid)
{
	return status_total(&host->sched, script_thread(host, tid), THREAD_PREEMPTED) +
	       status_total(&host->sched, script_thread(host, tid), THREAD_WOKEN);
}

static void spurious_wakeups_change_nothing(void **state)
{
	struct host *host = *state;

	script_switch(host, 0, 0, 0, SWITCH_RUNNABLE, 5);
	script_task(host, 1, EVENT_WAKEUP, 5, 0, NULL);
	assert_int_equal(script_thread(host, 5)->state, THREAD_RUNNING);
	script_switch(host, 10, 0, 5, SWITCH_RUNNABLE, 6);
	script_task(host, 15, EVENT_WAKEUP, 5, 0, NULL);
	script_switch(host, 30, 0, 6, SWITCH_BLOCKED, 5);
	assert_int_equal(waited(host, 5), MS(20));
}

static void waking_starts_a_wait_too(void **state)
{
	struct host *host = *state;

	script_switch(host, 0, 0, 5, SWITCH_BLOCKED, 6);
	script_task(host, 10, EVENT_WAKING, 5, 0, NULL);
	script_switch(host, 13, 0, 6, SWITCH_BLOCKED, 5);
	assert_int_equal(waited(host, 5), MS(3));
}

static void a_late_viewer_does_not_take_a_running_thread_for_waiting(void **state)
{
	struct host *host = *state;

	script_task(host, 0, EVENT_WAKEUP, 5, 1, NULL);
	script_time(host, 5000);
	assert_int_equal(waited(host, 5), 0);
	script_switch(host, 6000, 1, 5, SWITCH_BLOCKED, 0);
	assert_int_equal(waited(host, 5), 0);
	assert_int_equal(status_at(&host->sched, script_thread(host, 5), AT(3000)).state,
			 THREAD_UNKNOWN);
}

static void a_loss_blinds_only_its_cpu(void **state)
{
	struct host *host = *state;

	script_switch(host, 0, 0, 5, SWITCH_RUNNABLE, 6);
	script_switch(host, 0, 1, 7, SWITCH_RUNNABLE, 8);
	script_loss(host, 10, 1, 500, 9);
	script_switch(host, 20, 1, 8, SWITCH_RUNNABLE, 9);
	script_time(host, 1000);
	assert_int_equal(waited(host, 5), MS(1000));
	assert_int_equal(waited(host, 7), MS(10));
	assert_int_equal(script_thread(host, 8)->state, THREAD_UNKNOWN);
	assert_false(running_at(&host->model, host->model.cpus[1], AT(900)).known);
	assert_true(loss_log_overlaps(&host->model.cpus[1]->losses, AT(400), AT(900)));
	assert_false(loss_log_overlaps(&host->model.cpus[1]->losses, AT(501), AT(900)));
	assert_false(loss_log_overlaps(&host->model.cpus[0]->losses, AT(0), AT(900)));
}

static void an_unpinned_wait_across_a_loss_needs_confirming(void **state)
{
	struct host *host = *state;

	for (int32_t tid = 5; tid <= 6; tid++) {
		script_switch(host, tid, 1, 0, SWITCH_RUNNABLE, tid);
		script_switch(host, tid, 1, tid, SWITCH_BLOCKED, 0);
	}
	script_switch(host, 9, 0, 0, SWITCH_RUNNABLE, 5);
	script_switch(host, 10, 0, 5, SWITCH_RUNNABLE, 6);
	script_switch(host, 10, 0, 6, SWITCH_RUNNABLE, 7);
	script_loss(host, 20, 1, 500, 9);
	script_time(host, 900);
	assert_int_equal(waited(host, 5), 0);
	script_switch(host, 1010, 0, 7, SWITCH_BLOCKED, 5);
	script_switch(host, 1020, 1, 6, SWITCH_BLOCKED, 0);
	assert_int_equal(waited(host, 5), MS(1000));
	assert_int_equal(waited(host, 6), 0);
}

static void a_switch_from_the_wrong_thread_is_a_loss(void **state)
{
	struct host *host = *state;

	script_switch(host, 0, 0, 5, SWITCH_RUNNABLE, 6);
	script_switch(host, 50, 0, 7, SWITCH_BLOCKED, 5);
	assert_int_equal(host->sched.losses.mismatches, 1);
	assert_int_equal(waited(host, 5), 0);
	assert_int_equal(status_at(&host->sched, script_thread(host, 6), AT(25)).state,
			 THREAD_UNKNOWN);
	assert_false(running_at(&host->model, host->model.cpus[0], AT(25)).known);
	assert_int_equal(running_switches(host->model.cpus[0], AT(-1), AT(50)), 2);
}

static void a_reused_tid_survives_its_predecessors_free(void **state)
{
	struct host *host = *state;

	script_switch(host, 0, 0, 0, SWITCH_RUNNABLE, 5);
	script_task(host, 1, EVENT_EXIT, 5, 0, "old");
	assert_int_equal(script_thread(host, 5)->state, THREAD_RUNNING);
	script_switch(host, 2, 0, 5, SWITCH_EXITED, 0);
	script_task(host, 3, EVENT_FORK, 5, 5, "new");
	script_task(host, 4, EVENT_FREE, 5, 0, "old");
	assert_int_equal(script_thread(host, 5)->state, THREAD_FORKED);
	assert_int_equal(script_thread(host, 5)->slices, 0);
	assert_string_equal(threads_find_at(&host->model.threads, 5, AT(2))->comm.text, "old");
	assert_string_equal(threads_find_at(&host->model.threads, 5, AT(3))->comm.text, "new");
}

static void an_exec_may_change_the_running_tid(void **state)
{
	struct host *host = *state;

	script_switch(host, 0, 0, 5, SWITCH_BLOCKED, 6);
	script_event(host, (struct event){ AT(1), 0, EVENT_EXEC, .exec = { { 0, 9 }, 5, 6 } },
		     "/bin/next");
	assert_int_equal(running_at(&host->model, host->model.cpus[0], AT(1)).thread->tid, 5);
	assert_string_equal(script_thread(host, 5)->comm.text, "next");
	assert_int_equal(script_thread(host, 6)->state, THREAD_EXITED);
	script_switch(host, 2, 0, 5, SWITCH_BLOCKED, 0);
	assert_int_equal(host->sched.losses.mismatches, 0);
}

static void a_stopped_session_stretches_no_wait(void **state)
{
	struct host *host = *state;

	host->sched.stoppers.names[1] = comm_from("tracerd");
	script_task(host, 0, EVENT_THREAD_DUMP, 9, 9, "tracerd");
	script_switch(host, 0, 0, 5, SWITCH_RUNNABLE, 6);
	script_switch(host, 30, 1, 0, SWITCH_RUNNABLE, 9);
	script_time(host, 5000);
	assert_true(losses_stopped(&host->sched));
	assert_int_equal(waited(host, 5), MS(30));
}

static void a_session_of_beacons_alone_was_stopped(void **state)
{
	struct host *host = *state;

	host->model.kinds = EVENT_BIT(EVENT_SWITCH);
	script_time(host, 0);
	script_time(host, 5000);
	assert_true(losses_stopped(&host->sched));
	script_switch(host, 5001, 0, 0, SWITCH_RUNNABLE, 5);
	assert_false(losses_stopped(&host->sched));
}

static void exited_threads_leave_with_the_window(void **state)
{
	struct host *host = *state;

	script_switch(host, 0, 0, 5, SWITCH_BLOCKED, 6);
	script_switch(host, 1, 0, 6, SWITCH_EXITED, 0);
	script_time(host, 59000);
	assert_int_equal(host->model.threads.count, 2);
	script_time(host, 3600000);
	assert_int_equal(host->model.threads.count, 1);
	assert_int_equal(host->model.history.bytes, 0);
	assert_int_equal(status_at(&host->sched, script_thread(host, 5), host->model.now).state,
			 THREAD_BLOCKED);
}

static void exited_threads_may_outlast_the_window_while_there_is_room(void **state)
{
	struct host *host = *state;
	struct history *history = &host->model.history;

	history->limits.span = NS_PER_S;
	history->limits.lives = 30 * NS_PER_S;
	script_switch(host, 0, 0, 0, SWITCH_RUNNABLE, 5);
	script_switch(host, 1, 0, 5, SWITCH_EXITED, 6);
	script_switch(host, 10000, 0, 6, SWITCH_EXITED, 0);
	script_time(host, 29000);
	assert_int_equal(host->model.threads.count, 2);
	script_time(host, 31000);
	assert_int_equal(host->model.threads.count, 1);
	history->limits.bytes = history->bytes + 1;
	script_time(host, 32000);
	assert_int_equal(host->model.threads.count, 0);
}

static void the_idlest_threads_are_evicted_at_the_limit(void **state)
{
	struct host *host = *state;

	host->model.threads.limit = 100;
	script_switch(host, 0, 0, 0, SWITCH_RUNNABLE, 1);
	for (int32_t tid = 2; tid <= 1000; tid++)
		script_task(host, tid, EVENT_WAKEUP, tid, 0, NULL);
	assert_int_in_range(host->model.threads.count, 90, 100);
	assert_int_equal(host->model.threads.evicted + host->model.threads.count, 1000);
	assert_int_equal(host->sched.waits.listed->len, host->model.threads.count - 1);
	assert_int_equal(script_thread(host, 1)->state, THREAD_RUNNING);
	assert_null(threads_find(&host->model.threads, 2));
}

static void impossible_numbers_are_refused(void **state)
{
	struct host *host = *state;

	script_switch(host, 0, CPU_LIMIT, 0, SWITCH_RUNNABLE, 1);
	script_switch(host, 0, 0, 0, SWITCH_RUNNABLE, TID_LIMIT);
	script_switch(host, 0, 0, -7, SWITCH_RUNNABLE, 1);
	assert_int_equal(host->model.refused_events, 3);
	script_task(host, 1, EVENT_WAKEUP, 5, INT32_MAX, NULL);
	assert_int_equal(script_thread(host, 5)->state, THREAD_UNKNOWN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		script_test(spurious_wakeups_change_nothing),
		script_test(waking_starts_a_wait_too),
		script_test(a_late_viewer_does_not_take_a_running_thread_for_waiting),
		script_test(a_loss_blinds_only_its_cpu),
		script_test(an_unpinned_wait_across_a_loss_needs_confirming),
		script_test(a_switch_from_the_wrong_thread_is_a_loss),
		script_test(a_reused_tid_survives_its_predecessors_free),
		script_test(an_exec_may_change_the_running_tid),
		script_test(a_stopped_session_stretches_no_wait),
		script_test(a_session_of_beacons_alone_was_stopped),
		script_test(exited_threads_leave_with_the_window),
		script_test(exited_threads_may_outlast_the_window_while_there_is_room),
		script_test(the_idlest_threads_are_evicted_at_the_limit),
		script_test(impossible_numbers_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
