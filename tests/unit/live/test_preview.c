/* A live session from a relay that is more than a live timer away. */
#include "tests/unit/live/world.h"

#define ONE_FILE UINT64_MAX

static void move_away(struct world *world, int64_t round_trip, uint64_t file_packets)
{
	world->round_trip = round_trip;
	world->file_packets = file_packets;
	viewing_set_distance(world->viewing, round_trip);
}

/* Returns the worst lag meanwhile, in round trips. */
static int64_t follow_for(struct world *world, int seconds)
{
	int64_t worst = 0;

	for (int i = 0; i < seconds; i++) {
		run_for(world, NS_PER_S);
		worst = MAX(worst, world->now + world->streams[0].shift - world->time);
	}
	assert_false(world->viewing->over);
	return worst / world->round_trip;
}

/* The session is destroyed with packets unread, which the relay forgets once it has hung up. */
static void close_session(struct world *world)
{
	world->streams[0].mode = world->streams[1].mode = SILENT;
	world->streams[0].beacon = world->streams[1].beacon = 0;
	world->closed = true;
	run_for(world, 60 * NS_PER_S);
	assert_true(world->viewing->over);
	assert_int_equal(world->viewing->end, SOURCE_FINISHED);
}

static void assert_ends_whole(struct world *world)
{
	close_session(world);
	assert_int_equal(world->losses->len, 0);
	for (size_t i = 0; i < CPUS; i++)
		assert_int_equal(world->events[i], world->streams[i].sent_events);
}

static void keeps_up_at_any_distance_and_is_seldom_refused(void **state)
{
	static const int64_t milliseconds[] = { 90, 110, 150, 300, 1000 };
	struct world *world = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(milliseconds); i++) {
		move_away(world, milliseconds[i] * NS_PER_MS, ONE_FILE);
		world->refusals = 0;
		assert_int_in_range(follow_for(world, 600), 0, 8);
		assert_uint_in_range(world->refusals, 0, 60);
	}
	assert_ends_whole(world);
}

static void packets_of_any_size_come_whole_from_a_ring_of_files(void **state)
{
	struct world *world = *state;

	move_away(world, 300 * NS_PER_MS, 100);
	world->streams[0].extra_events = 20;
	world->streams[1].extra_events = 5000;
	assert_int_in_range(follow_for(world, 600), 0, 16);
	assert_ends_whole(world);
}

static void streams_may_idle_and_wake_at_any_time(void **state)
{
	struct world *world = *state;
	int64_t worst = 0;

	move_away(world, 300 * NS_PER_MS, 100);
	for (int i = 0; i < 1000; i++) {
		world->streams[i % CPUS].mode = g_rand_int(world->dice) % 3 ? BUSY : IDLE;
		world->streams[i % CPUS].extra_events = g_rand_int(world->dice) % 100;
		run_for(world, g_rand_int_range(world->dice, 1, 30) * TIMER);
		worst = MAX(worst, world->now - world->time);
	}
	assert_int_in_range(worst, 0, 16 * world->round_trip);
	assert_ends_whole(world);
}

static void a_backlog_is_worked_off(void **state)
{
	struct world *world = *state;

	move_away(world, 300 * NS_PER_MS, ONE_FILE);
	follow_for(world, 10);
	stay_away_for(world, 120 * NS_PER_S);
	run_for(world, NS_PER_S);
	assert_true(world->now - world->caught_up_at > 120 * NS_PER_S);
	follow_for(world, 10);
	assert_int_in_range(follow_for(world, 10), 0, 8);
	assert_int_in_range(world->now - world->caught_up_at, 0, 2 * NS_PER_S);
	assert_ends_whole(world);
}

/* By a hundredth, which is fifty times what a bad clock does. */
static void a_drifting_clock_builds_no_lag(void **state)
{
	struct world *world = *state;

	move_away(world, 300 * NS_PER_MS, ONE_FILE);
	for (int64_t step = -10 * NS_PER_MS; step <= 10 * NS_PER_MS; step += 20 * NS_PER_MS) {
		for (int i = 0; i < 1000; i++) {
			world->streams[0].shift = world->streams[1].shift += step;
			run_for(world, NS_PER_S);
		}
		assert_int_in_range(follow_for(world, 10), 0, 10);
	}
	assert_ends_whole(world);
}

static void a_cut_costs_nothing(void **state)
{
	struct world *world = *state;

	move_away(world, 150 * NS_PER_MS, 100);
	for (int i = 0; i < 20; i++) {
		run_for(world, 15 * NS_PER_S + i * TIMER);
		reconnect(world);
	}
	follow_for(world, 15);
	assert_int_in_range(follow_for(world, 10), 0, 16);
	assert_ends_whole(world);
}

static void what_the_ring_overwrites_during_a_preview_is_a_loss(void **state)
{
	struct world *world = *state;

	move_away(world, 300 * NS_PER_MS, 100);
	for (int i = 0; i < 20; i++) {
		run_for(world, 20 * NS_PER_S + i * TIMER);
		stay_away_for(world, 30 * NS_PER_S);
		overwrite(world, (guint) (100 + world->streams[0].sequence % 100));
	}
	close_session(world);
	assert_int_equal(world->leaps, 0);
	for (int32_t cpu = 0; cpu < CPUS; cpu++)
		assert_int_equal(world->events[cpu] + packets_lost(world, cpu),
				 world->streams[cpu].sequence);
}

static void one_packet_at_a_wild_time_costs_only_itself(void **state)
{
	static const int64_t shifts[] = { 86400 * NS_PER_S, -500 * NS_PER_S, TIME_LIMIT };
	struct world *world = *state;

	move_away(world, 300 * NS_PER_MS, ONE_FILE);
	for (guint i = 0; i < G_N_ELEMENTS(shifts); i++) {
		follow_for(world, 10);
		world->streams[1].shift = shifts[i];
		stay_away_for(world, TIMER);
		world->streams[1].shift = 0;
		follow_for(world, 10);
		assert_int_in_range(follow_for(world, 10), 0, 8);
		assert_int_equal(world->losses->len, i + 1);
	}
	close_session(world);
	assert_int_equal(world->events[1], world->streams[1].sequence - G_N_ELEMENTS(shifts));
}

static void a_near_relay_is_never_refused(void **state)
{
	struct world *world = *state;

	world->file_packets = 100;
	world->round_trip = NS_PER_MS;
	stay_away_for(world, 120 * NS_PER_S);
	follow_for(world, 60);
	assert_ends_whole(world);
	assert_int_equal(world->refusals, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(keeps_up_at_any_distance_and_is_seldom_refused),
		TEST(packets_of_any_size_come_whole_from_a_ring_of_files),
		TEST(streams_may_idle_and_wake_at_any_time),
		TEST(a_backlog_is_worked_off),
		TEST(a_drifting_clock_builds_no_lag),
		TEST(a_cut_costs_nothing),
		TEST(what_the_ring_overwrites_during_a_preview_is_a_loss),
		TEST(one_packet_at_a_wild_time_costs_only_itself),
		TEST(a_near_relay_is_never_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
