#include "tests/unit/providers/script.h"

/* The stack at that time, as the digits of its addresses: 123 is 1 > 2 > 3. */
static uint64_t stack_at(const struct host *host, int32_t tid, int64_t ms)
{
	const struct callstack *stack = callstacks_find_tid(&host->callstacks, tid, AT(ms));
	struct frame frames[STACK_DEPTH_LIMIT];
	uint64_t digits = 0;

	assert_non_null(stack);
	for (size_t i = 0, depth = callstack_at(stack, AT(ms), frames); i < depth; i++)
		digits = digits * 10 + frames[i].function;
	return digits;
}

static void enter_three(struct host *host, int32_t tid, bool fast)
{
	for (uint64_t address = 1; address <= 3; address++)
		script_call(host, 0, EVENT_CALL_ENTRY, tid, address, fast);
}

static void an_exit_unwinds_to_its_entry_or_is_ignored(void **state)
{
	struct host *host = *state;

	enter_three(host, 5, false);
	script_call(host, 1, EVENT_CALL_EXIT, 5, 9, false);
	script_call(host, 2, EVENT_CALL_EXIT, 5, 2, false);
	assert_int_equal(stack_at(host, 5, 1), 123);
	assert_int_equal(stack_at(host, 5, 2), 1);
	assert_int_equal(host->callstacks.unmatched, 2);
}

static void a_loss_empties_fast_stacks_only(void **state)
{
	struct host *host = *state;

	enter_three(host, 5, false);
	enter_three(host, 6, true);
	script_user_loss(host, 1, 10);
	script_call(host, 5, EVENT_CALL_ENTRY, 6, 7, true);
	script_call(host, 11, EVENT_CALL_EXIT, 6, 0, true);
	script_call(host, 12, EVENT_CALL_ENTRY, 6, 8, true);
	assert_int_equal(stack_at(host, 5, 12), 123);
	assert_int_equal(stack_at(host, 6, 0), 123);
	assert_int_equal(stack_at(host, 6, 5), 0);
	assert_int_equal(stack_at(host, 6, 12), 8);
}

static void frames_beyond_the_limit_are_counted(void **state)
{
	struct host *host = *state;

	enter_three(host, 5, false);
	for (int i = 0; i < 1000; i++)
		script_call(host, 1, EVENT_CALL_ENTRY, 5, 4, false);
	for (int i = 0; i < 1000; i++)
		script_call(host, 2, EVENT_CALL_EXIT, 5, 4, false);
	assert_int_equal(host->callstacks.too_deep, 1003 - STACK_DEPTH_LIMIT);
	assert_int_equal(stack_at(host, 5, 2), 123);
}

static void the_kernel_gives_the_thread_and_its_end(void **state)
{
	struct host *host = *state;

	script_switch(host, 0, 0, 0, SWITCH_RUNNABLE, 70);
	enter_three(host, ID_UNKNOWN, false);
	script_switch(host, 1, 0, 70, SWITCH_BLOCKED, 80);
	script_call(host, 1, EVENT_CALL_ENTRY, 2, 6, false); /* thread 2 of a container */
	script_switch(host, 2, 0, 80, SWITCH_EXITED, 0);
	assert_int_equal(stack_at(host, 70, 2), 123);
	assert_int_equal(stack_at(host, 80, 1), 6);
	assert_int_equal(stack_at(host, 80, 2), 0);
}

static void a_parked_stack_outlasts_many_short_lived_threads(void **state)
{
	struct host *host = *state;

	enter_three(host, 5, false);
	for (int32_t tid = 10; tid < 10 + 2 * STACK_LIMIT; tid++) {
		script_call(host, 1, EVENT_CALL_ENTRY, tid, 1, false);
		script_call(host, 1, EVENT_CALL_EXIT, tid, 1, false);
	}
	assert_int_equal(stack_at(host, 5, 1), 123);
	assert_int_equal(host->callstacks.by_change.length, STACK_LIMIT);
}

static void object(struct host *host, int64_t ms, enum event_kind kind, const char *path)
{
	script_event(host,
		     (struct event){ AT(ms), 0, kind,
				     .object = { { 1, 5, 0 },
						 true,
						 false,
						 0x1000,
						 0x100,
						 { 0, (uint32_t) strlen(path) } } },
		     path);
}

static void an_address_belongs_to_what_was_loaded_then(void **state)
{
	struct host *host = *state;
	const struct event_origin origin = { 1, 6, 0 }, other_process = { 2, 5, 0 };

	object(host, 1, EVENT_OBJECT_LOAD, "/a.so");
	object(host, 2, EVENT_OBJECT_UNLOAD, "");
	object(host, 3, EVENT_OBJECT_LOAD, "/b.so");
	assert_string_equal(objects_find(&host->processes, &origin, 0x10ff, AT(0))->path, "/a.so");
	assert_string_equal(objects_find(&host->processes, &origin, 0x1000, AT(4))->path, "/b.so");
	assert_null(objects_find(&host->processes, &origin, 0x1100, AT(4)));
	assert_null(objects_find(&host->processes, &other_process, 0x1000, AT(4)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		script_test(an_exit_unwinds_to_its_entry_or_is_ignored),
		script_test(a_loss_empties_fast_stacks_only),
		script_test(frames_beyond_the_limit_are_counted),
		script_test(the_kernel_gives_the_thread_and_its_end),
		script_test(a_parked_stack_outlasts_many_short_lived_threads),
		script_test(an_address_belongs_to_what_was_loaded_then),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
