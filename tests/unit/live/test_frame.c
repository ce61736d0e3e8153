#include "live/babeltrace/frame.h"

#include <glib.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static const char text[] = "/bin/sh";

/* Whether a batch of this one event and `text` is accepted after time 100. */
static bool accepts(struct event event)
{
	const struct frame_header header = { FRAME_BATCH, sizeof(event) + sizeof(text), 1, 0, 1 };
	union frame_body body = { .bytes = { 0 } };

	memcpy(body.bytes, &event, sizeof(event));
	memcpy(body.bytes + sizeof(event), text, sizeof(text));
	return frame_header_is_valid(&header) && frame_body_is_valid(&header, &body, 100);
}

static bool accepts_span(uint32_t offset, uint32_t length)
{
	return accepts((struct event){
		.time = 100, .kind = EVENT_EXEC, .exec.filename = { offset, length } });
}

static void test_headers_cannot_overflow_the_body(void **state)
{
	const uint32_t one = sizeof(struct event);
	const struct frame_header largest = { FRAME_BATCH, sizeof(union frame_body),
					      FRAME_EVENT_LIMIT, 1, 0 };
	const struct frame_header bad[] = {
		{ FRAME_ENDED + 1, 0, 0, 0, 0 },
		{ FRAME_ATTACHED, 1, 0, 0, 0 },
		{ FRAME_DESCRIBED, UINT32_MAX, 0, 0, 0 },
		{ FRAME_ENDED, 0, 0, 0, 0 },
		{ FRAME_BATCH, 0, 0, 0, 0 },
		{ FRAME_BATCH, one, 2, 0, 0 },
		{ FRAME_BATCH, one + FRAME_TEXT_LIMIT + 1, 1, 0, 0 },
		{ FRAME_BATCH, one * (FRAME_EVENT_LIMIT + 1), FRAME_EVENT_LIMIT + 1, 0, 0 },
		{ FRAME_BATCH, one, 1, NAN, 0 },
	};

	(void) state;
	assert_true(frame_header_is_valid(&largest));
	for (size_t i = 0; i < G_N_ELEMENTS(bad); i++)
		assert_false(frame_header_is_valid(&bad[i]));
}

static void test_times_stay_ordered_and_in_range(void **state)
{
	(void) state;
	assert_true(accepts((struct event){ .time = 100 }));
	assert_false(accepts((struct event){ .time = 99 }));
	assert_false(accepts((struct event){ .time = TIME_LIMIT }));
	assert_true(accepts((struct event){ .time = 100, .kind = EVENT_LOSS, .loss.until = 100 }));
	assert_false(accepts((struct event){ .time = 100, .kind = EVENT_LOSS, .loss.until = 99 }));
}

static void test_enumerations_and_flags_stay_in_range(void **state)
{
	struct event call = { .time = 100, .kind = EVENT_CALL_ENTRY };

	(void) state;
	assert_false(accepts((struct event){ .time = 100, .kind = EVENT_KIND_COUNT }));
	assert_false(accepts((struct event){
		.time = 100, .kind = EVENT_SWITCH, .sched_switch.reason = SWITCH_EXITED + 1 }));
	assert_true(accepts(call));
	memset(&call.call.fast, 2, 1);
	assert_false(accepts(call));
}

static void test_text_is_inside_the_batch_and_terminated(void **state)
{
	(void) state;
	assert_true(accepts_span(0, 0));
	assert_true(accepts_span(5, 2));
	assert_false(accepts_span(0, 4));
	assert_false(accepts_span(0, sizeof(text)));
	assert_false(accepts_span(UINT32_MAX, 8));
}

static void test_messages_are_terminated(void **state)
{
	const struct frame_header header = { FRAME_ENDED, sizeof(struct frame_ending), 0, 0, 0 };
	union frame_body body = { .bytes = { 0 } };

	(void) state;
	assert_true(frame_body_is_valid(&header, &body, 0));
	memset(&body.ending.failure, 'x', sizeof(struct failure));
	assert_false(frame_body_is_valid(&header, &body, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_headers_cannot_overflow_the_body),
		cmocka_unit_test(test_times_stay_ordered_and_in_range),
		cmocka_unit_test(test_enumerations_and_flags_stay_in_range),
		cmocka_unit_test(test_text_is_inside_the_batch_and_terminated),
		cmocka_unit_test(test_messages_are_terminated),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
