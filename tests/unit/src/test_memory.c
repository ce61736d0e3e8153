/* The memory that all sessions' histories share. */
#include "providers/pages.h"
#include "src/analysis/shares.h"
#include "tests/unit/src/rig.h"

#include <sys/mman.h>
#include <unistd.h>

#define KIB ((size_t) 1024)
#define TOTAL (1024 * KIB)

static void the_largest_give_way_first(void **state)
{
	(void) state;
	assert_int_equal(shares_ceiling((size_t[]){ 90, 5, 70, 15 }, 4, 100), 40);
	assert_int_equal(shares_ceiling((size_t[]){ 30, 900, 10 }, 3, 100), 60);
	assert_int_equal(shares_ceiling((size_t[]){ 50, 50, 50, 50 }, 4, 100), 25);
	assert_int_equal(shares_ceiling((size_t[]){ 20, 10, 0 }, 3, 100), 90);
	assert_int_equal(shares_ceiling((size_t[]){ 1, 0 }, 2, 0), 0);
	assert_int_equal(shares_ceiling(NULL, 0, 100), 100);
}

static bool is_resident(char *page)
{
	unsigned char state = 0;

	assert_int_equal(
		mincore(page - (uintptr_t) page % (uintptr_t) sysconf(_SC_PAGESIZE), 1, &state), 0);
	return state & 1;
}

static void free_pages_go_back_around_one_that_stays(void **state)
{
	const size_t count = 16 * KIB * KIB / PAGE_BYTES, stays = count - 200;
	g_autofree char **pages = g_new(char *, count);

	(void) state;
	for (size_t i = 0; i < count; i++)
		pages[i] = memset(pages_take(), 'x', PAGE_BYTES);
	for (size_t i = 0; i < count; i++)
		if (i != stays)
			pages_give_back(pages[i]);
	assert_true(is_resident(pages[stays - 32]));
	pages_shrink();
	assert_false(is_resident(pages[stays - 32]));
	assert_false(is_resident(pages[stays + 32]));
	assert_int_equal(pages[stays][0], 'x');
	assert_int_equal(pages[stays][PAGE_BYTES - 1], 'x');
	assert_ptr_equal(pages_take(), pages[0]);
	pages_give_back(pages[0]);
	pages_give_back(pages[stays]);
}

static int set_up(void **state)
{
	static const struct cli_command command = { .name = "test" };
	char name[] = "test", total[] = "--total-history-memory=1MiB";
	const char *const *operands;
	struct flags *flags = monitor_parse_flags(&command, FOR_WATCH, 2,
						  (char *[]){ name, total, NULL }, NULL, &operands);
	struct monitor *monitor = g_new(struct monitor, 1);
	struct failure failure;

	assert_true(monitor_open(monitor, MONITOR_SILENT, flags_load(flags, &failure), &failure));
	flags_free(flags);
	*state = monitor;
	return 0;
}

static int tear_down(void **state)
{
	struct monitor *monitor = *state;

	while (monitor->analysis.sessions->len)
		session_end(monitor->analysis.sessions->pdata[0]);
	monitor_close(monitor);
	g_free(monitor);
	return 0;
}

static struct session *begin(struct monitor *monitor, const char *name)
{
	static const struct health health = { .flowing = true };

	return session_begin(&monitor->analysis, "hv", name, &health);
}

/* Two threads take turns on each of `cpus` CPUs, every `step` ms of that second. */
static void play(struct session *session, int64_t second, int32_t cpus, int64_t step)
{
	for (int64_t ms = 1000 * second; ms < 1000 * (second + 1); ms += step) {
		const int32_t turn = (int32_t) (ms / step % 2);

		for (int32_t cpu = 0; cpu < cpus; cpu++)
			script_switch(session->host, ms, cpu, 100 + 2 * cpu + turn, SWITCH_RUNNABLE,
				      101 + 2 * cpu - turn);
	}
}

static size_t bytes_of(const struct session *session)
{
	return session->host->model.history.bytes;
}

static int64_t reach_of(const struct session *session)
{
	return session->host->model.now - session->host->model.history.start;
}

static void a_flood_keeps_its_floor_and_takes_only_its_share(void **state)
{
	struct session *quiet = begin(*state, "quiet"), *busy = begin(*state, "busy");
	struct session *flood = begin(*state, "flood");

	for (int64_t second = 0; second < 8; second++) {
		play(quiet, second, 1, 10);
		play(busy, second, 8, 1);
		play(flood, second, 96, 1);
	}
	assert_null(view_history_cut_by(&quiet->scope.view));
	assert_int_equal(quiet->host->model.history.start, AT(0));
	assert_string_equal(view_history_cut_by(&busy->scope.view), "total-history-memory");
	assert_uint_in_range(bytes_of(busy), TOTAL * 45 / 100, TOTAL / 2);
	assert_true(bytes_of(flood) > TOTAL);
	assert_int_in_range(reach_of(flood), MS(1200), MS(1400));
}

static void an_ended_session_makes_room(void **state)
{
	struct session *ended = begin(*state, "ended"), *later = begin(*state, "later");

	for (int64_t second = 0; second < 10; second++)
		play(ended, second, 8, 1);
	session_end(ended);
	assert_true(bytes_of(ended) > TOTAL * 9 / 10);
	for (int64_t second = 0; second < 10; second++)
		play(later, second, 8, 1);
	assert_uint_in_range(bytes_of(ended), TOTAL * 45 / 100, TOTAL / 2);
	assert_uint_in_range(bytes_of(later), TOTAL * 45 / 100, TOTAL * 55 / 100);

	sessions_forget_ended(later->analysis, true);
	for (int64_t second = 10; second < 20; second++)
		play(later, second, 8, 1);
	assert_true(bytes_of(later) > TOTAL * 9 / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_largest_give_way_first),
		cmocka_unit_test(free_pages_go_back_around_one_that_stays),
		cmocka_unit_test_setup_teardown(a_flood_keeps_its_floor_and_takes_only_its_share,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(an_ended_session_makes_room, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
