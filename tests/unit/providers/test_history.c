/* A series against a plain array, across full blocks and gaps too long for one block. */
#include "tests/unit/providers/script.h"

#define ENTRIES 500

static void check(GRand *random, uint32_t payload_words)
{
	struct history history = { .limits = { INT64_MAX, SIZE_MAX, 0 } };
	struct series series = { 0 };
	int64_t times[ENTRIES + 1] = { [ENTRIES] = INT64_MAX }, time = SCRIPT_START;
	struct span span;

	for (uint32_t i = 0; i < ENTRIES; i++) {
		const int bits =
			g_rand_int_range(random, 0, 40) ? 0 : g_rand_int_range(random, 38, 43);

		times[i] = time += INT64_C(1) << bits;

		uint64_t *payload = series_append_with(&history, &series, time, i, payload_words);

		for (uint32_t word = 0; word < payload_words; word++)
			payload[word] = ~(uint64_t) (i + word);
	}
	assert_false(series_at(&series, times[0] - 1, &span));
	for (uint32_t first = 0; first < ENTRIES; first++) {
		struct series_cursor cursor =
			series_seek_uncut(&series, MIN(times[first + 1] - 1, TIME_LIMIT));

		assert_true(series_size_from(&series, times[first]) >= ENTRIES - first);
		for (uint32_t i = first; i < ENTRIES; i++) {
			assert_true(series_next(&cursor, &span));
			assert_int_equal(span.value, i);
			assert_int_equal(span.from, times[i]);
			assert_int_equal(span.to, times[i + 1]);
			for (uint32_t word = 0; word < payload_words; word++)
				assert_int_equal(span.payload[word], ~(uint64_t) (i + word));
		}
		assert_false(series_next(&cursor, &span));
	}
	series_release(&history, &series);
	history_release(&history);
	assert_int_equal(history.block_count, 0);
}

static void every_entry_is_found_again(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	(void) state;
	for (uint32_t payload_words = 0; payload_words <= 2; payload_words++)
		check(random, payload_words);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(every_entry_is_found_again) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
