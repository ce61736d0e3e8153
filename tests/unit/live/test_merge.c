#include "live/ctf/stream.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Gives `left` events at random intervals, in runs of random length. */
struct scripted_lane {
	struct stream stream;
	GRand *random;
	int32_t left;
	int64_t longest_gap;
};

static enum lane_state refill(struct lane *lane)
{
	struct scripted_lane *source = (struct scripted_lane *) lane;
	struct stream *stream = &source->stream;

	stream_begin_run(stream);
	for (int count = g_rand_int_range(source->random, 0, 9); count && source->left; count--) {
		stream->time += g_rand_int_range(source->random, 0, 4) * source->longest_gap / 3;
		lane->run.events[lane->run.count++] =
			(struct event){ stream->time, stream->cpu, EVENT_EXIT,
					.task.tid = source->left-- };
	}
	stream_end_run(stream, 0);
	return lane->run.count || source->left ? LANE_MOVED : LANE_FINISHED;
}

static void merge_sources(size_t count, int64_t longest_gap)
{
	enum {
		EVENTS = 100
	};
	g_autoptr(GRand) random = g_rand_new_with_seed((guint32) count);
	g_autofree struct scripted_lane *sources = g_new(struct scripted_lane, count);
	g_autofree struct lane **lanes = g_new(struct lane *, count);
	g_autofree int32_t *seen = g_new0(int32_t, count);
	struct merge merge = { 0 };
	struct event last = { 0 };
	struct event_batch batch;
	uint64_t total = 0;

	for (size_t i = 0; i < count; i++) {
		sources[i] = (struct scripted_lane){ .random = random, EVENTS, longest_gap };
		stream_init(&sources[i].stream, NULL, "", refill);
		sources[i].stream.cpu = (int32_t) i;
		lanes[i] = &sources[i].stream.lane;
	}
	merge_set_lanes(&merge, lanes, count);
	for (enum merge_status status = MERGE_MORE; status == MERGE_MORE;) {
		status = merge_run(&merge);
		if (!merge_take(&merge, &batch))
			continue;
		total += batch.trace_events;
		for (const struct event *event = batch.events; event < batch.events + batch.count;
		     event++) {
			if (event->kind == EVENT_TIME)
				continue;
			assert_true(event->time > last.time ||
				    (event->time == last.time && event->cpu >= last.cpu));
			assert_int_equal(event->task.tid, EVENTS - seen[event->cpu]++);
			last = *event;
		}
	}
	assert_int_equal(total, count * EVENTS);
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(seen[i], EVENTS);
		stream_clear(&sources[i].stream);
	}
	merge_clear(&merge);
}

static void orders_by_time_then_by_lane(void **state)
{
	static const size_t counts[] = { 0, 1, 2, 3, 5, 8, 9, 32, 33, 64, 65, 128, 129, 257 };

	(void) state;
	for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
		merge_sources(counts[i], 3);
}

static void spans_longer_than_a_key_can_hold(void **state)
{
	(void) state;
	merge_sources(7, NS_PER_S * 86400 * 10);
	merge_sources(7, NS_PER_S * 86400 * 100);
	merge_sources(40, 50 * NS_PER_MS);
	merge_sources(40, NS_PER_S * 86400);
	merge_sources(200, 3 * NS_PER_S);
}

static enum lane_state finish(struct lane *lane)
{
	(void) lane;
	return LANE_FINISHED;
}

static void an_event_that_is_late_is_moved_to_the_present(void **state)
{
	(void) state;
	for (size_t count = 2; count <= 512; count *= 4) {
		const struct event events[] = { { 40, 0, EVENT_EXIT, .task.tid = 1 },
						{ 60, 0, EVENT_EXIT, .task.tid = 2 },
						{ .time = 60 },
						{ .time = 60 } };
		struct lane late = { events, .refill = finish }, over = { .finished = true };
		struct lane *lanes[512] = { &late };
		struct merge merge = { .time = 50 };
		struct event_batch batch;

		for (size_t i = 1; i < count; i++)
			lanes[i] = &over;
		merge_set_lanes(&merge, lanes, count);
		assert_int_equal(merge_run(&merge), MERGE_FINISHED);
		assert_true(merge_take(&merge, &batch));
		assert_int_equal(batch.count, 2);
		assert_int_equal(batch.trace_events, 2);
		assert_int_equal(batch.events[0].time, 50);
		assert_int_equal(batch.events[0].task.tid, 1);
		assert_int_equal(batch.events[1].time, 60);
		merge_clear(&merge);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(orders_by_time_then_by_lane),
		cmocka_unit_test(spans_longer_than_a_key_can_hold),
		cmocka_unit_test(an_event_that_is_late_is_moved_to_the_present),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
