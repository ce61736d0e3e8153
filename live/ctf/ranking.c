#include "live/ctf/ranking.h"

#include <string.h>

#define LIST_LIMIT 8

enum ranking_kind ranking_kind_for(size_t lanes)
{
	if (lanes <= LIST_LIMIT)
		return RANKING_LIST;
#ifdef HAS_LADDER
	if (lanes <= LADDER_RUNG_LIMIT * LADDER_WIDTH && ladder_runs_here())
		return RANKING_LADDER;
#endif
	return RANKING_TREE;
}

static size_t places_for(enum ranking_kind kind, size_t lanes)
{
	const size_t step = LADDER_RUNG_STEP * LADDER_WIDTH;
	size_t leaves = 1 << LEAST_DEPTH;

	if (kind == RANKING_LIST)
		return lanes;
	if (kind == RANKING_LADDER)
		return (lanes + step - 1) / step * step;
	while (leaves < lanes)
		leaves *= 2;
	return leaves;
}

void ranking_resize(struct ranking *ranking, enum ranking_kind kind, size_t lanes)
{
	g_assert(lanes <= LANE_LIMIT);
	ranking->kind = kind;
	ranking->form = kind == RANKING_LADDER ? NARROW_KEYS : WIDE_KEYS;
	ranking->places = places_for(kind, lanes);
	ranking->keys = g_renew(uint64_t, ranking->keys, ranking->places + 1);
}

void ranking_clear(struct ranking *ranking)
{
	g_free(ranking->keys);
}

#ifdef HAS_LADDER
static LADDER_CODE void replace_on_ladder(struct ranking *ranking, uint64_t key)
{
	ranking->keys[0] = ladder_replace(ladder_rungs(&ranking->ladder),
					  ranking->places / LADDER_WIDTH, (uint32_t) key);
}
#endif

void ranking_replace(struct ranking *ranking, uint64_t key)
{
	uint64_t *keys = ranking->keys;

	if (ranking->kind == RANKING_LIST)
		list_replace(keys, key);
	else if (ranking->kind == RANKING_TREE)
		keys[0] = tree_replace(keys, ranking->places + key_index(WIDE_KEYS, keys[0]), key);
#ifdef HAS_LADDER
	else
		replace_on_ladder(ranking, key);
#endif
}

/* Plays every match below `node`, and returns the winner. */
static uint64_t play(struct ranking *ranking, size_t node,
		     uint64_t (*key_at)(void *context, size_t index), void *context)
{
	if (node >= ranking->places)
		return key_at(context, node - ranking->places);

	const uint64_t left = play(ranking, 2 * node, key_at, context);
	const uint64_t right = play(ranking, 2 * node + 1, key_at, context);

	ranking->keys[node] = MAX(left, right);
	return MIN(left, right);
}

void ranking_fill(struct ranking *ranking, uint64_t (*key_at)(void *context, size_t index),
		  void *context)
{
	if (ranking->kind == RANKING_TREE) {
		ranking->keys[0] = play(ranking, 1, key_at, context);
		return;
	}
	/* Zeroes win, so each key takes the place of one. */
	memset(ranking->keys, 0, ranking->places * sizeof(*ranking->keys));
	ranking->keys[ranking->places] = NO_KEY;
	ranking->ladder = (struct ladder){ 0 };
	for (size_t i = 0; i < ranking->places; i++)
		ranking_replace(ranking, key_at(context, i));
}
