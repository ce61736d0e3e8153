/* Series against plain arrays, at every pace and spread of values that changes a block's form. */
#include "tests/unit/providers/script.h"

#define ENTRIES 400
#define SERIES_COUNT 3

struct twin {
	struct series series;
	uint32_t payload_words;
	size_t count;
	int64_t times[ENTRIES];
	uint32_t values[ENTRIES];
};

/* Steps of time, and values, differ in this many bits. */
struct spread {
	unsigned time_bits, value_bits;
};

static const struct history_limits unlimited = { .span = INT64_MAX, .bytes = SIZE_MAX };

static uint64_t random_bits(GRand *random, unsigned bits)
{
	const uint64_t high = g_rand_int(random);

	return (high << 32 | g_rand_int(random)) & ((UINT64_C(1) << bits) - 1);
}

static void append(struct history *history, struct twin *twin, int64_t time, uint32_t value)
{
	uint64_t *payload =
		series_append_with(history, &twin->series, time, value, twin->payload_words);

	for (uint32_t word = 0; word < twin->payload_words; word++)
		payload[word] = ~(uint64_t) (twin->count + word);
	twin->times[twin->count] = time;
	twin->values[twin->count++] = value;
}

/* Returns the last time. */
static int64_t fill(struct history *history, struct twin *twins, GRand *random,
		    struct spread spread)
{
	const uint32_t usual = (uint32_t) random_bits(random, HISTORY_VALUE_BITS);
	int64_t time = SCRIPT_START;

	for (size_t i = 0; i < ENTRIES; i++) {
		for (size_t each = 0; each < SERIES_COUNT; each++) {
			time += 1 + (int64_t) random_bits(random, spread.time_bits);
			append(history, &twins[each], time,
			       usual ^ (uint32_t) random_bits(random, spread.value_bits));
		}
	}
	return time;
}

static int64_t end_of(const struct twin *twin, size_t index)
{
	return index + 1 < twin->count ? twin->times[index + 1] : INT64_MAX;
}

static void check_span(const struct twin *twin, size_t index, const struct span *span)
{
	assert_int_equal(span->value, twin->values[index]);
	assert_int_equal(span->from, twin->times[index]);
	assert_int_equal(span->to, end_of(twin, index));
	for (uint32_t word = 0; word < twin->payload_words; word++)
		assert_int_equal(span->payload[word], ~(uint64_t) (index + word));
}

/* Each entry from `first` on is found at both its ends, and by one walk. */
static void check_from(const struct twin *twin, size_t first)
{
	struct series_cursor cursor = series_seek_uncut(&twin->series, twin->times[first]);
	struct span span;

	for (size_t i = first; i < twin->count; i++) {
		assert_true(series_size_from(&twin->series, twin->times[i]) >= twin->count - i);
		assert_true(series_entry_at(&twin->series, twin->times[i], &span));
		check_span(twin, i, &span);
		assert_true(series_entry_at(&twin->series, MIN(end_of(twin, i) - 1, TIME_LIMIT),
					    &span));
		check_span(twin, i, &span);
		assert_true(series_next(&cursor, &span));
		check_span(twin, i, &span);
	}
	assert_false(series_next(&cursor, &span));
}

static void release(struct history *history, struct twin *twins)
{
	for (size_t each = 0; each < SERIES_COUNT; each++)
		series_release(history, &twins[each].series);
	history->limits.bytes = 0;
	history_fit(history, TIME_LIMIT);
	assert_int_equal(history->bytes, 0);
	history_release(history);
}

static void every_entry_is_found_again(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct span span;

	(void) state;
	for (unsigned time_bits = 0; time_bits <= 42; time_bits += 3) {
		for (unsigned value_bits = 0; value_bits <= HISTORY_VALUE_BITS; value_bits += 3) {
			struct history history = { .limits = unlimited };
			struct twin twins[SERIES_COUNT] = {
				[1].payload_words = 1, [2].payload_words = 2
			};

			fill(&history, twins, random, (struct spread){ time_bits, value_bits });
			for (size_t each = 0; each < SERIES_COUNT; each++) {
				assert_false(series_at(&twins[each].series, SCRIPT_START, &span));
				check_from(&twins[each], 0);
			}
			release(&history, twins);
		}
	}
}

static void a_busy_threads_entries_take_five_bytes(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	struct history history = { .limits = unlimited };
	struct twin twins[SERIES_COUNT] = { 0 };

	(void) state;
	fill(&history, twins, random, (struct spread){ 20, 4 });
	assert_int_in_range(history.bytes, 4 * ENTRIES * SERIES_COUNT, 5 * ENTRIES * SERIES_COUNT);
	release(&history, twins);
}

static void what_is_left_of_a_ring_is_whole(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(3);
	struct history history = { .limits = unlimited };
	struct twin twins[SERIES_COUNT] = { [2].payload_words = 1 };
	const int64_t now = fill(&history, twins, random, (struct spread){ 29, 20 });

	(void) state;
	series_release(&history, &twins[0].series);
	while (history.bytes) {
		history.limits.bytes = history.bytes - 1;
		history_fit(&history, now + 1);
		assert_true(history.bytes <= history.limits.bytes);
		for (size_t each = 1; each < SERIES_COUNT; each++) {
			size_t first = 0;

			while (end_of(&twins[each], first) <= history.start)
				first++;
			check_from(&twins[each], first);
		}
	}
	assert_true(history.start > twins[1].times[ENTRIES - HISTORY_BLOCK_WORDS]);
	release(&history, twins);
}

static void an_amendment_reaches_into_packed_blocks(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(4);
	const uint32_t widest = (1U << HISTORY_VALUE_BITS) - 1;

	(void) state;
	for (size_t kept = 0; kept < ENTRIES - 1; kept++) {
		struct history history = { .limits = unlimited };
		struct twin twins[SERIES_COUNT] = { 0 };
		const int64_t now = fill(&history, twins, random, (struct spread){ 10, 2 });

		series_amend(&history, &twins->series, twins->times[kept] - 1, widest);
		twins->values[kept] = widest;
		twins->count = kept + 1;
		while (twins->count < ENTRIES)
			append(&history, twins, now + (int64_t) twins->count, 0);
		check_from(twins, 0);
		release(&history, twins);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_entry_is_found_again),
		cmocka_unit_test(a_busy_threads_entries_take_five_bytes),
		cmocka_unit_test(what_is_left_of_a_ring_is_whole),
		cmocka_unit_test(an_amendment_reaches_into_packed_blocks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
