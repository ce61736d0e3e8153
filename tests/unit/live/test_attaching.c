/* New streams that the relay fails to open. */
#include "tests/unit/live/world.h"

#define LATE (CPUS + 1)

/* A second domain, which has had one busy stream for a while. */
static void begin_without_a_stream(struct world *world)
{
	world->streams[CPUS].mode = BUSY;
	world->streams[LATE].absent = true;
	attach(world, 1);
	run_for(world, 2 * NS_PER_S);
}

static void add_the_stream(struct world *world)
{
	world->streams[LATE].mode = BUSY;
	world->streams[LATE].absent = world->told_of_streams = false;
	world->streams[LATE].unopened = true;
}

static void assert_all_was_read_once(struct world *world)
{
	for (size_t i = 0; i < G_N_ELEMENTS(world->streams); i++)
		world->streams[i].mode = IDLE;
	run_for(world, NS_PER_S);
	assert_false(world->viewing->over);
	for (size_t i = 0; i < G_N_ELEMENTS(world->streams); i++)
		assert_int_equal(world->events[i], world->streams[i].sequence);
	assert_true(world->events[LATE] > 0);
	assert_int_equal(world->losses->len, 0);
	assert_int_equal(world->warnings, 0);
}

static void only_lasting_errors_close_a_domain_and_that_is_said(void **state)
{
	struct world *world = *state;
	const struct relay_domain *domain = world->viewing->domains->pdata[0];

	for (int i = 0; i < 3; i++) {
		world->errors = 2;
		run_for(world, NS_PER_S);
		assert_int_equal(world->errors, 0);
		assert_false(domain->closed);
	}
	assert_int_equal(world->warnings, 0);
	world->errors = UINT_MAX;
	run_for(world, NS_PER_S);
	assert_int_equal(world->warnings, 1);
	assert_int_equal(world->detachments, 0);
	world->closed = true;
	run_for(world, 2 * TIMER);
	assert_true(world->viewing->over);
	assert_int_equal(world->viewing->end, SOURCE_FINISHED);
}

static void a_domain_is_attached_again_for_them_and_loses_nothing(void **state)
{
	(void) state;
	for (int64_t delay = 0; delay < TIMER; delay += TIMER / 20) {
		struct world *world;

		set_up((void **) &world);
		world->round_trip = NS_PER_MS;
		begin_without_a_stream(world);
		run_for(world, delay);
		add_the_stream(world);
		run_for(world, NS_PER_S);
		assert_int_equal(world->detachments, 1);
		assert_all_was_read_once(world);
		tear_down((void **) &world);
	}
}

static void a_backlog_is_read_first_in_case_the_session_has_ended(void **state)
{
	struct world *world = *state;

	begin_without_a_stream(world);
	add_the_stream(world);
	stay_away_for(world, 100 * NS_PER_S);
	world->closed = true;
	world->next_tick = INT64_MAX;
	world->round_trip = NS_PER_MS;
	run_for(world, 10 * NS_PER_S);
	assert_int_equal(world->viewing->end, SOURCE_FINISHED);
	assert_true(world->viewing->over);
	assert_int_equal(world->events[CPUS], world->streams[CPUS].sequence);
}

static void errors_that_outlast_attaching_are_not_met_with_more(void **state)
{
	struct world *world = *state;

	begin_without_a_stream(world);
	world->errors = UINT_MAX;
	run_for(world, 5 * NS_PER_S);
	assert_int_equal(world->detachments, DOMAINS);
	assert_int_equal(world->warnings, DOMAINS);
	assert_false(world->viewing->over);
	assert_int_in_range(world->now - world->time, 0, 2 * TIMER);
	assert_int_equal(world->losses->len, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(only_lasting_errors_close_a_domain_and_that_is_said),
		cmocka_unit_test(a_domain_is_attached_again_for_them_and_loses_nothing),
		TEST(a_backlog_is_read_first_in_case_the_session_has_ended),
		TEST(errors_that_outlast_attaching_are_not_met_with_more),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
