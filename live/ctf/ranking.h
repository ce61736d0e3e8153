/*
 * Which lane's head comes next. Each lane has a key, which is a time above its index, so that a
 * match is one comparison. How the keys are best kept depends on how many there are.
 */
#pragma once

#include "live/ctf/bits.h"
#include "live/ctf/ladder.h"
#include "providers/seldom.h"

#include <glib.h>

#define LANE_LIMIT 16384
/* That of a lane with nothing more to give. It comes after any other, of either form. */
#define NO_KEY UINT64_MAX

enum ranking_kind {
	RANKING_LIST,	/* up to 8 keys, in order */
	RANKING_LADDER, /* up to 128 narrow ones */
	RANKING_TREE,	/* of losers */
};

/* A key's time is in ns from an epoch, and saturates at `far`. */
struct key_form {
	unsigned index_bits;
	uint64_t far;
};

/* Wide keys reach about 2 s. Narrow ones fit 32 bits, and reach 33 ms. */
#define WIDE_INDEX_BITS 14
#define WIDE_KEYS ((struct key_form){ WIDE_INDEX_BITS, UINT64_C(1) << 31 })
#define NARROW_KEYS ((struct key_form){ 7, (UINT64_C(1) << 25) - 2 })
_Static_assert(LANE_LIMIT == 1 << WIDE_INDEX_BITS, "every lane has an index");

/* A tree has at least this many levels, so that the first need no test. */
#define LEAST_DEPTH 4

/* Ready for ranking_resize() when zeroed. */
struct ranking {
	enum ranking_kind kind;
	struct key_form form;
	size_t places;	/* no fewer than the lanes */
	uint64_t *keys; /* the winner. Then a list's others and NO_KEY, or each match's loser */
	struct ladder ladder;
};

/* The quickest for that many lanes on this machine. */
enum ranking_kind ranking_kind_for(size_t lanes);
/* Fill it before any other use. */
void ranking_resize(struct ranking *ranking, enum ranking_kind kind, size_t lanes);
void ranking_clear(struct ranking *ranking);

/* Asks for the key of each of its places. */
void ranking_fill(struct ranking *ranking, uint64_t (*key_at)(void *context, size_t index),
		  void *context);
/* The winner now has this key. */
void ranking_replace(struct ranking *ranking, uint64_t key);

static inline uint64_t key_of(struct key_form form, int64_t time, int64_t epoch, size_t index)
{
	uint64_t elapsed = (uint64_t) time - (uint64_t) epoch;

	if (SELDOM(elapsed > form.far))
		elapsed = time > epoch ? form.far : 0;
	return elapsed << form.index_bits | index;
}

static inline size_t key_index(struct key_form form, uint64_t key)
{
	return key & bit_mask(form.index_bits);
}

/* Such keys are in no order. */
static inline bool key_is_far(struct key_form form, uint64_t key)
{
	return key >= form.far << form.index_bits;
}

/* For loops that know their kind, the steps of ranking_replace(). The ladder has its own. */

static inline void list_replace(uint64_t *sorted, uint64_t key)
{
	for (; sorted[1] < key; sorted++)
		sorted[0] = sorted[1];
	sorted[0] = key;
}

/* Plays the matches on the way up from the winner's leaf, and returns the new winner. */
static inline uint64_t tree_replace(uint64_t *tree, size_t leaf, uint64_t key)
{
	size_t node = leaf / 2;

	/* Unrolled, this takes a sixth less time. */
#pragma GCC unroll 14
	for (int level = 0; level < WIDE_INDEX_BITS; level++, node /= 2) {
		if (level >= LEAST_DEPTH && !node)
			break;

		const uint64_t rival = tree[node];
		const uint64_t both = key + rival;

		key = MIN(key, rival);
		tree[node] = both - key;
	}
	return key;
}
