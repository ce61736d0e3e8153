#include "providers/blocks.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define SLAB_BYTES ((size_t) 2 << 20)
#define SLAB_BLOCKS (SLAB_BYTES / BLOCK_BYTES)
#define WORD_BLOCKS 64
#define SLAB_WORDS (SLAB_BLOCKS / WORD_BLOCKS)
/* Slabs that one call of blocks_shrink() sweeps, each in some 100 us. */
#define SWEEP_LIMIT 16

/* It lies in the first blocks of the memory that it describes. */
struct slab {
	size_t number;
	size_t first_word;	   /* none before it has a free block */
	bool unswept;		   /* blocks have come back since the last sweep */
	uint64_t free[SLAB_WORDS]; /* a bit for each block */
};

#define HEADER_BLOCKS ((sizeof(struct slab) + BLOCK_BYTES - 1) / BLOCK_BYTES)
_Static_assert(HEADER_BLOCKS < WORD_BLOCKS, "the header's bits are all in the first word");

/* The lowest free block is always taken, so the last slabs drain when fewer are needed. */
static struct {
	struct slab **slabs;
	size_t count;
	size_t first_slab; /* none before it has a free block */
	size_t taken;	   /* blocks */
} pool;

static G_NO_INLINE void add_slab(void)
{
	struct slab *slab = g_aligned_alloc(1, SLAB_BYTES, SLAB_BYTES);

	/*
	 * One call costs less than 512 faults, but a small trace touches little of the first. A
	 * huge page can cost five times as much, in a virtual machine that gives free ones to its
	 * host.
	 */
	if (pool.count)
		madvise(slab, SLAB_BYTES, MADV_POPULATE_WRITE);
	*slab = (struct slab){ .number = pool.count };
	memset(slab->free, 0xff, sizeof(slab->free));
	slab->free[0] <<= HEADER_BLOCKS;
	pool.slabs = g_renew(struct slab *, pool.slabs, pool.count + 1);
	pool.slabs[pool.count++] = slab;
}

void *blocks_take(void)
{
	for (;; pool.first_slab++) {
		if (pool.first_slab == pool.count)
			add_slab();

		struct slab *slab = pool.slabs[pool.first_slab];

		for (; slab->first_word < SLAB_WORDS; slab->first_word++) {
			uint64_t *word = &slab->free[slab->first_word];

			if (!*word)
				continue;

			const size_t index =
				slab->first_word * WORD_BLOCKS + (size_t) __builtin_ctzll(*word);

			*word &= *word - 1;
			pool.taken++;
			return (char *) slab + index * BLOCK_BYTES;
		}
	}
}

void blocks_give_back(void *block)
{
	const size_t offset = (uintptr_t) block % SLAB_BYTES, index = offset / BLOCK_BYTES;
	struct slab *slab = (struct slab *) ((char *) block - offset);

	slab->free[index / WORD_BLOCKS] |= UINT64_C(1) << index % WORD_BLOCKS;
	slab->first_word = MIN(slab->first_word, index / WORD_BLOCKS);
	slab->unswept = true;
	pool.first_slab = MIN(pool.first_slab, slab->number);
	pool.taken--;
}

/* Discards the whole pages within those words' blocks. */
static void discard(struct slab *slab, size_t from_word, size_t to_word)
{
	const size_t page = (size_t) sysconf(_SC_PAGESIZE);
	const size_t from = (from_word * WORD_BLOCKS * BLOCK_BYTES + page - 1) / page * page;
	const size_t to = to_word * WORD_BLOCKS * BLOCK_BYTES / page * page;

	if (from < to)
		madvise((char *) slab + from, to - from, MADV_DONTNEED);
}

/* One thread that sleeps for good can keep a slab from ever being empty, so this goes by pages. */
static void sweep(struct slab *slab)
{
	/* Or else the kernel would fill the holes again, to make a huge page. */
	madvise(slab, SLAB_BYTES, MADV_NOHUGEPAGE);
	for (size_t word = 0; word < SLAB_WORDS; word++) {
		const size_t from = word;

		while (word < SLAB_WORDS && slab->free[word] == UINT64_MAX)
			word++;
		if (word > from)
			discard(slab, from, word);
	}
	slab->unswept = false;
}

void blocks_shrink(void)
{
	const size_t kept = (pool.taken + pool.taken / 8) / SLAB_BLOCKS + 2;
	size_t swept = 0;

	for (size_t i = kept; i < pool.count && swept < SWEEP_LIMIT; i++) {
		if (pool.slabs[i]->unswept) {
			sweep(pool.slabs[i]);
			swept++;
		}
	}
}
