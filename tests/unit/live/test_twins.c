/* The same events in several channels. */
#include "live/twins.h"

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* `script` has pairs: a function's letter, and the digit of the channel that recorded its entry. */
static void assert_kept(const char *script, const char *expected)
{
	struct twins *twins = twins_new();
	g_autoptr(GString) kept = g_string_new(NULL);

	for (const char *pair = script; *pair; pair += 2) {
		const struct event event = {
			.time = pair - script,
			.cpu = pair[1] - '0',
			.kind = EVENT_CALL_ENTRY,
			.channel = (uint8_t) (pair[1] - '0'),
			/* The channels differ in their contexts, and in where their text is. */
			.call = { { pair[1], 5, 0 }, .name = { (uint32_t) (pair[1] - '0'), 1 } },
		};
		char text[8] = { 0 };

		text[pair[1] - '0'] = pair[0];

		const struct event_batch batch =
			twins_drop(twins, &(struct event_batch){ &event, 1, text, 1 });

		assert_int_equal(batch.count, 1);
		assert_int_equal(batch.events->time, event.time);
		assert_int_equal(batch.trace_events, batch.events->kind != EVENT_TIME);
		if (batch.trace_events)
			g_string_append_c(kept, pair[0]);
	}
	assert_string_equal(kept->str, expected);
	twins_free(twins);
}

static void twins_count_once(void **state)
{
	(void) state;
	assert_kept("a0a1b1b0", "ab");
	assert_kept("a0b0b1b2a1a2", "ab");
}

static void a_repeat_in_one_channel_is_no_twin(void **state)
{
	(void) state;
	assert_kept("a0a0a0", "aaa");
	assert_kept("a0a1a0a1", "aa");
	assert_kept("a0a0a1a1", "aa");
}

static void what_one_channel_lacks_is_kept(void **state)
{
	(void) state;
	assert_kept("a0b1c0c1d1", "abcd");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(twins_count_once),
		cmocka_unit_test(a_repeat_in_one_channel_is_no_twin),
		cmocka_unit_test(what_one_channel_lacks_is_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
