/* test_join [SEEDS]: guests' sessions are joined to their hosts', in worlds whose truth is known.
 */
#include "providers/join/thefts.h"
#include "tests/unit/providers/world.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define S(seconds) ((int64_t) ((seconds) *1e9))
#define DAY_NS (86400 * NS_PER_S)
#define VM_LIMIT 4
#define PID(number) (100 * ((number) + 1))

static uint32_t seed_count = 16;

static const struct world_style usual = { 2e6, 3e6, 2e6, 0, 0.5 };
static const struct world_clock wrong = { .ahead = 36 * NS_PER_S };

static double between(GRand *random, double low, double high)
{
	return low * pow(high / low, g_rand_double(random));
}

static struct world_style pick_style(GRand *random)
{
	static const double regularities[] = { 0, 0, 0, 0.9, 0.999, 1 };
	const double run = between(random, 1e5, 3e7);

	return (struct world_style){
		run, between(random, MAX(2e4, 2e6 - run), 3e7), between(random, run / 8, 2 * run),
		regularities[g_rand_int_range(random, 0, G_N_ELEMENTS(regularities))],
		g_rand_double(random)
	};
}

/* Whether ten seconds of it have to be enough for a match. */
static bool is_telling(const struct world_style *style)
{
	return style->regularity == 0 && style->off > style->run / 4 && style->guest_gap < 5e6 &&
	       style->run + style->off < 3e7;
}

static struct world_clock pick_clock(GRand *random)
{
	const double sign = g_rand_boolean(random) ? 1 : -1, drifts = g_rand_boolean(random);

	return (struct world_clock){
		(int64_t) (sign * between(random, 1e3, 2.0 * DAY_NS)),
		{ drifts * g_rand_double_range(random, -490, 490),
		  drifts * g_rand_double_range(random, -490, 490) },
		g_rand_int_range(random, 0, 3) ? 0 : (int64_t) (sign * between(random, 5e7, 2e9)),
	};
}

/* A step shows only at the marks after it, so then only what is sure can be held to the truth. */
static void check_clock(const struct link *link, const struct world_life *life, int64_t from,
			int64_t to)
{
	struct clock_reading clock;

	if (life->clock.step)
		to = MIN(to, alignment_sure_until(&link->alignment));
	if (from > to || !alignment_read(&link->alignment, from, to, &clock))
		return;
	for (int64_t i = 0; i <= 4; i++) {
		const int64_t truth =
			world_offset(life, clock.from + (clock.to - clock.from) * i / 4);

		assert_int_in_range(ABS(clock.offset - truth), 0, clock.error);
	}
}

static const struct world_life *life_of(const struct link *link)
{
	return ((const struct world_session *) link->guest->view)->life;
}

/* Each thread's stolen time in a range that the link covers, to a fiftieth of all that is stolen.
 */
static void check_thefts(const struct link *link, int64_t from, int64_t to)
{
	const struct world_life *life = life_of(link);

	for (int32_t cpu = 0; cpu < life->vcpu_count; cpu++) {
		int64_t truth[WORLD_THREADS] = { 0 }, all = 0, work = INT64_MAX;
		struct robbed robbed = { 0 };

		for (guint i = 0; i < life->waits->len; i++) {
			const struct world_wait *wait =
				&g_array_index(life->waits, struct world_wait, i);
			const int64_t ns = MAX(0, MIN(wait->to, to) - MAX(wait->from, from));

			truth[wait->tid % WORLD_THREADS] += wait->cpu == cpu ? ns : 0;
			all += wait->cpu == cpu ? ns : 0;
		}
		robbed_add(&robbed, link->host, vm_vcpu(&link->alignment.vm, cpu), from, to, false,
			   &work);
		for (size_t i = 0; i < robbed.count; i++) {
			assert_int_equal(robbed.threads[i].tid / WORLD_THREADS, cpu + 1);
			truth[robbed.threads[i].tid % WORLD_THREADS] -= robbed.threads[i].ns;
		}
		for (int32_t number = 1; number < WORLD_THREADS; number++)
			assert_int_in_range(ABS(truth[number]), 0, all / 50 + (to - from) / 1000);
	}
}

/* Returns how many of the host's guests end up linked. */
static unsigned try_world(uint32_t seed)
{
	struct world world;

	world_open(&world, seed);

	GRand *random = world.random;
	struct world_session *host = world_add_host(&world, "host");
	const struct world_life *lives[VM_LIMIT];
	struct world_style style = pick_style(random);
	bool has_to_match[VM_LIMIT];
	unsigned linked = 0;

	/* The last is on a host that is not traced, and the first is not traced itself. */
	for (int32_t i = 0; i < VM_LIMIT; i++) {
		const char name[] = { (char) ('a' + i), '\0' };

		style = g_rand_boolean(random) ? style : pick_style(random);
		lives[i] =
			world_add_life(&world, g_rand_int(random), g_rand_int_range(random, 1, 3),
				       &style, pick_clock(random), 0, S(10));
		if (i < VM_LIMIT - 1)
			world_place(host, lives[i], PID(i), 0, S(10));
		if (i > 0)
			world_add_guest(&world, name, lives[i])->delay =
				S(g_rand_double_range(random, -2, 2));
		has_to_match[i] = i > 0 && is_telling(&style);
	}
	while (world.now < WORLD_START + S(12)) {
		world_tick(&world);
		for (guint i = 0; i < host->member.guests->len; i++) {
			const struct link *link = host->member.guests->pdata[i];
			const int64_t end = MIN(world.now, life_of(link)->to);
			const int64_t from = end - S(between(random, 1e-3, 10));

			assert_ptr_equal(life_of(link),
					 lives[link->alignment.vm.guest->pid / 100 - 1]);
			check_clock(link, life_of(link), from, end);
			check_clock(link, life_of(link), from, from);
		}
	}
	for (int32_t i = 0; i < VM_LIMIT - 1; i++) {
		const struct link *link = world_link(host, PID(i), 0, S(10));
		struct clock_reading clock;

		assert_true(link || !has_to_match[i]);
		if (link && alignment_read(&link->alignment, WORLD_START + S(1),
					   alignment_sure_until(&link->alignment), &clock)) {
			check_thefts(link, clock.from, clock.to);
			linked++;
		}
	}
	world_close(&world);
	return linked;
}

static void test_the_error_holds_the_truth_and_no_pair_is_wrong(void **state)
{
	unsigned linked = 0;

	(void) state;
	for (uint32_t seed = 1; seed <= seed_count; seed++)
		linked += try_world(seed);
	assert_true(linked >= seed_count / 2);
}

static int open_world(void **state)
{
	world_open(*state = g_new(struct world, 1), 1);
	return 0;
}

static int close_world(void **state)
{
	world_close(*state);
	g_free(*state);
	return 0;
}

/* Ten seconds of a guest of two vCPUs, which the host runs as `pid` unless that is 0. */
static struct world_life *add_usual(struct world *world, struct world_session *host, int32_t pid,
				    uint32_t seed)
{
	struct world_life *life = world_add_life(world, seed, 2, &usual, wrong, 0, S(10));

	if (pid)
		world_place(host, life, pid, 0, S(10));
	return life;
}

static void give_uuid(const struct world_session *host, int32_t pid, struct world_session *guest)
{
	struct guest *vm = guests_find(&host->host->model.guests, pid);

	guest_identify(vm, "", 7, 9);
	g_strlcpy(guest->member.product_uuid, vm->uuid, sizeof(guest->member.product_uuid));
}

static void assert_linked(const struct world_session *host, int32_t pid,
			  const struct world_session *guest, enum grounds grounds, int64_t from,
			  int64_t to)
{
	const struct link *link = world_link(host, pid, from, to);

	assert_non_null(link);
	assert_ptr_equal(link->guest, &guest->member);
	assert_int_equal(link->grounds, grounds);
	check_clock(link, guest->life, WORLD_START + from, WORLD_START + to);
	check_thefts(link, WORLD_START + from, WORLD_START + to);
}

static void test_clones_with_one_uuid_are_told_apart_by_their_events(void **state)
{
	struct world *world = *state;
	struct world_session *host = world_add_host(world, "host");
	struct world_session *first =
		world_add_guest(world, "clone", add_usual(world, host, 100, 1));
	struct world_session *second =
		world_add_guest(world, "clone", add_usual(world, host, 200, 2));

	second->member.boot[0] = 1;
	world_tick(world);
	give_uuid(host, 100, first);
	give_uuid(host, 200, second);
	world_run(world, S(10));
	assert_linked(host, 100, first, GROUNDS_UUID, S(1), S(9));
	assert_linked(host, 200, second, GROUNDS_UUID, S(1), S(9));
}

static void test_guests_in_lockstep_are_no_match_until_one_is_named(void **state)
{
	struct world *world = *state;
	struct world_session *host = world_add_host(world, "host");
	struct world_session *guest =
		world_add_guest(world, "shop", add_usual(world, host, 100, 1));

	add_usual(world, host, 200, 1);
	world_run(world, S(6));
	assert_int_equal(host->member.guests->len, 0);
	assert_int_equal(world->news[PAIRING_AMBIGUOUS], 1);
	g_hash_table_insert(world->names, GINT_TO_POINTER(200), (gpointer) "SHOP");
	pairing_reset(world->pairing);
	world_run(world, S(10));
	assert_null(world_link(host, 100, 0, S(10)));
	assert_linked(host, 200, guest, GROUNDS_HAND, S(1), S(9));
}

static void test_a_name_does_not_make_a_match(void **state)
{
	struct world *world = *state;
	struct world_session *host = world_add_host(world, "host");

	world_add_guest(world, "shop", add_usual(world, host, 100, 1));
	add_usual(world, host, 200, 2);
	g_hash_table_insert(world->names, GINT_TO_POINTER(200), (gpointer) "shop");
	world_run(world, S(90));
	assert_int_equal(world->news[PAIRING_LINKED], 0);
	assert_int_equal(world->news[PAIRING_UNFIT], 1);
}

static void test_two_sessions_that_fit_one_guest_are_no_match(void **state)
{
	struct world *world = *state;
	struct world_session *host = world_add_host(world, "host");
	const struct world_life *life = add_usual(world, host, 100, 1);
	struct world_session *real = world_add_guest(world, "shop", life);

	world_add_guest(world, "copy", life);
	world_run(world, S(5));
	assert_int_equal(world->news[PAIRING_LINKED], 2);
	assert_null(world_link(host, 100, 0, S(5)));
	/* Better grounds settle it. */
	give_uuid(host, 100, real);
	pairing_reset(world->pairing);
	world_run(world, S(10));
	assert_linked(host, 100, real, GROUNDS_UUID, S(1), S(9));
}

static void test_two_sessions_of_one_machine_count_once(void **state)
{
	struct world *world = *state;
	struct world_session *host = world_add_host(world, "host");
	const struct world_life *life = add_usual(world, host, 100, 1);
	const struct world_session *first = world_add_guest(world, "shop", life);

	world_add_guest(world, "shop", life)->delay = S(2);
	world_run(world, S(12));
	assert_int_equal(host->member.guests->len, 2);
	assert_linked(host, 100, first, GROUNDS_FIT, S(1), S(9));
}

static void test_an_impostor_with_the_name_and_the_uuid_changes_nothing(void **state)
{
	struct world *world = *state;
	struct world_session *host = world_add_host(world, "host");
	struct world_session *impostor =
		world_add_guest(world, "shop", add_usual(world, host, 200, 2));
	struct world_session *real = world_add_guest(world, "shop", add_usual(world, host, 100, 1));

	impostor->member.boot[0] = 1;
	world_tick(world);
	give_uuid(host, 100, impostor);
	give_uuid(host, 100, real);
	world_run(world, S(10));
	assert_linked(host, 100, real, GROUNDS_UUID, S(1), S(9));
}

static void test_a_guest_that_restarts_has_one_session_after_another(void **state)
{
	struct world *world = *state;
	struct world_session *host = world_add_host(world, "host");
	struct world_life *before = world_add_life(world, 1, 1, &usual, wrong, 0, S(5));
	const struct world_life *after = world_add_life(
		world, 2, 1, &usual, (struct world_clock){ .ahead = -DAY_NS }, S(5.1), S(10));
	const struct world_session *first = world_add_guest(world, "shop", before);
	struct world_session *second = world_add_guest(world, "shop", after);

	second->member.boot[0] = 1;
	g_array_append_vals(before->moves[0], after->moves[0]->data, after->moves[0]->len);
	world_place(host, before, 100, 0, S(10));
	world_run(world, S(10));
	assert_linked(host, 100, first, GROUNDS_FIT, S(1), S(4.5));
	assert_linked(host, 100, second, GROUNDS_FIT, S(6.5), S(9));
}

static void test_a_guest_that_migrates_is_followed(void **state)
{
	struct world *world = *state;
	struct world_session *from = world_add_host(world, "from"),
			     *to = world_add_host(world, "to");
	const struct world_life *life = world_add_life(
		world, 1, 2, &usual, (struct world_clock){ .step = -S(0.3) }, 0, S(10));
	const struct world_session *guest = world_add_guest(world, "shop", life);

	world_place(from, life, 100, 0, S(5));
	world_place(to, life, 200, S(5.1), S(10));
	world_run(world, S(10));
	assert_linked(from, 100, guest, GROUNDS_FIT, S(1), S(4));
	assert_linked(to, 200, guest, GROUNDS_FIT, S(6), S(9));
	assert_null(world_link(from, 100, S(5.1), S(10)));
}

static void test_either_side_may_come_long_after_the_other(void **state)
{
	(void) state;
	for (int late = 0; late < 2; late++) {
		struct world world;

		world_open(&world, 1);

		struct world_session *host = world_add_host(&world, "host");
		struct world_session *guest =
			world_add_guest(&world, "shop", add_usual(&world, host, 100, 1));

		(late ? guest : host)->delay = S(30);
		world_run(&world, S(40));
		assert_linked(host, 100, guest, GROUNDS_FIT, S(1), S(9));
		world_close(&world);
	}
}

static void test_a_loss_on_the_host_does_not_end_the_link(void **state)
{
	struct world *world = *state;
	struct world_session *host = world_add_host(world, "host");
	const struct world_session *guest =
		world_add_guest(world, "shop", add_usual(world, host, 100, 1));
	struct event *events = (struct event *) host->events->data;
	guint first = 0, end = 0;

	while (events[first].time < WORLD_START + S(4))
		first++;
	while (events[end].time < WORLD_START + S(5))
		end++;
	events[first] = (struct event){ events[first].time, ID_UNKNOWN, EVENT_LOSS,
					.loss = { events[end].time, 1, LOSS_EVENTS } };
	g_array_remove_range(host->events, first + 1, end - first - 1);
	world_run(world, S(10));
	assert_int_equal(world->news[PAIRING_LINKED], 1);
	assert_linked(host, 100, guest, GROUNDS_FIT, S(1), S(3.9));
	assert_linked(host, 100, guest, GROUNDS_FIT, S(5.2), S(9));
}

static void test_a_vcpu_that_keeps_its_cpu_is_unknown(void **state)
{
	struct world *world = *state;
	struct world_session *host = world_add_host(world, "host");
	const struct world_life *life = world_add_life(
		world, 1, 1, &(struct world_style){ 1e11, 1e6, 1e6, 1, 0 }, wrong, 0, S(10));

	world_place(host, life, 100, 0, S(10));
	world_add_guest(world, "shop", life);
	world_run(world, S(9));
	assert_int_equal(world->news[PAIRING_LINKED], 0);
}

int main(int argc, char **argv)
{
#define world_test(function) cmocka_unit_test_setup_teardown(function, open_world, close_world)
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_error_holds_the_truth_and_no_pair_is_wrong),
		world_test(test_clones_with_one_uuid_are_told_apart_by_their_events),
		world_test(test_guests_in_lockstep_are_no_match_until_one_is_named),
		world_test(test_a_name_does_not_make_a_match),
		world_test(test_two_sessions_that_fit_one_guest_are_no_match),
		world_test(test_two_sessions_of_one_machine_count_once),
		world_test(test_an_impostor_with_the_name_and_the_uuid_changes_nothing),
		world_test(test_a_guest_that_restarts_has_one_session_after_another),
		world_test(test_a_guest_that_migrates_is_followed),
		cmocka_unit_test(test_either_side_may_come_long_after_the_other),
		world_test(test_a_loss_on_the_host_does_not_end_the_link),
		world_test(test_a_vcpu_that_keeps_its_cpu_is_unknown),
	};

	if (argc > 1)
		seed_count = (uint32_t) strtoul(argv[1], NULL, 10);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
