#include "src/util/text.h"
#include "src/util/units.h"
#include "tests/unit/providers/script.h"

static void quantities_as_people_write_them(void **state)
{
	static const struct {
		const char *text;
		enum unit unit;
		double value; /* negative if it is refused */
	} cases[] = {
		{ "1.5s", UNIT_DURATION, 1.5e9 },  { "250 MS", UNIT_DURATION, 250e6 },
		{ "10min", UNIT_DURATION, 600e9 }, { "0", UNIT_DURATION, 0 },
		{ "250", UNIT_DURATION, -1 },	   { "-1s", UNIT_DURATION, -1 },
		{ "1,5s", UNIT_DURATION, -1 },	   { "1.2.3s", UNIT_DURATION, -1 },
		{ "10 %", UNIT_PERCENT, 10 },	   { "101%", UNIT_PERCENT, -1 },
		{ "10ms", UNIT_PERCENT, -1 },	   { "nan%", UNIT_PERCENT, -1 },
		{ "1000 / s", UNIT_RATE, 1000 },   { "4X", UNIT_FACTOR, 4 },
		{ "64MiB", UNIT_BYTES, 64 << 20 }, { "1.5", UNIT_COUNT, -1 },
	};
	struct failure failure;

	(void) state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		double value = -1;

		assert_int_equal(units_parse(cases[i].text, cases[i].unit, &value, &failure),
				 cases[i].value >= 0);
		assert_true(value == cases[i].value);
	}
}

static void times_keep_every_nanosecond(void **state)
{
	static const char *const same[] = { "2026-12-25T11:42:02.000000001Z",
					    "1798198922.000000001",
					    "2026-12-25t12:42:02.000000001+01:00", "-1.5s" };
	const int64_t expected = INT64_C(1798198922000000001);
	struct failure failure;
	int64_t time;

	(void) state;
	for (size_t i = 0; i < G_N_ELEMENTS(same); i++) {
		assert_true(units_parse_time(same[i], expected + MS(1500), &time, &failure));
		assert_int_equal(time, expected);
	}
	assert_string_equal(units_time(expected).text, same[0]);
	assert_false(units_parse_time("2026-12-25T11:42:02", 0, &time, &failure));
	assert_false(units_parse_time("99999999999", 0, &time, &failure));
	assert_false(units_parse_time("", 0, &time, &failure));
}

static void text_cannot_drive_a_terminal(void **state)
{
	g_autofree char *text = text_printable("\303\251\033[2J\n\302\233\377");

	(void) state;
	assert_string_equal(text, "\303\251\\x1b[2J\\x0a\\xc2\\x9b\\xff");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(quantities_as_people_write_them),
		cmocka_unit_test(times_keep_every_nanosecond),
		cmocka_unit_test(text_cannot_drive_a_terminal),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
