#include "live/ctf/ranking.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define STEPS 2000

struct heads {
	uint64_t *keys;
	size_t count;
};

static uint64_t key_at(void *context, size_t index)
{
	const struct heads *heads = context;

	return index < heads->count ? heads->keys[index] : NO_KEY;
}

static uint64_t least_of(const struct heads *heads)
{
	uint64_t least = NO_KEY;

	for (size_t i = 0; i < heads->count; i++)
		least = MIN(least, heads->keys[i]);
	return least;
}

/* Times tie, go back, pass the far end, and in the end run out. */
static uint64_t random_key(GRand *random, struct key_form form, int64_t now, size_t index)
{
	const int32_t roll = g_rand_int_range(random, 0, 1000);

	if (roll < 5)
		return NO_KEY;
	return key_of(form, roll < 10 ? INT64_MAX : now + roll % 20 - 2, 0, index);
}

static void follow_the_least(enum ranking_kind kind, size_t count)
{
	g_autoptr(GRand) random = g_rand_new_with_seed((guint32) count);
	g_autofree uint64_t *keys = g_new(uint64_t, count);
	struct heads heads = { keys, count };
	struct ranking ranking = { 0 };

	ranking_resize(&ranking, kind, count);
	for (size_t i = 0; i < count; i++)
		keys[i] = random_key(random, ranking.form, 0, i);
	ranking_fill(&ranking, key_at, &heads);
	for (int64_t now = 0; now < STEPS && least_of(&heads) != NO_KEY; now++) {
		const size_t index = key_index(ranking.form, ranking.keys[0]);

		assert_int_equal(ranking.keys[0], least_of(&heads));
		keys[index] = random_key(random, ranking.form, now / 8, index);
		ranking_replace(&ranking, keys[index]);
	}
	assert_int_equal(key_is_far(ranking.form, ranking.keys[0]),
			 key_is_far(ranking.form, least_of(&heads)));
	ranking_clear(&ranking);
}

static void the_least_key_wins_at_every_size(void **state)
{
	(void) state;
	for (size_t count = 1; count <= 130; count++)
		follow_the_least(ranking_kind_for(count), count);
}

/* As on a machine that has no ladder. */
static void a_tree_serves_for_any_size(void **state)
{
	(void) state;
	for (size_t count = 1; count <= 300; count += 7)
		follow_the_least(RANKING_TREE, count);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_least_key_wins_at_every_size),
		cmocka_unit_test(a_tree_serves_for_any_size),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
