#include "providers/pages.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define SLAB_BYTES ((size_t) 2 << 20)
#define SLAB_PAGES (SLAB_BYTES / PAGE_BYTES)
#define WORD_PAGES 64
#define SLAB_WORDS (SLAB_PAGES / WORD_PAGES)
/* Slabs that one call of pages_shrink() sweeps, each in some 100 us. */
#define SWEEP_LIMIT 16

/* It lies in the first page of the memory that it describes. */
struct slab {
	size_t number;
	size_t first_word;	   /* none before it has a free page */
	bool unswept;		   /* pages have come back since the last sweep */
	uint64_t free[SLAB_WORDS]; /* a bit for each page */
};

_Static_assert(sizeof(struct slab) <= PAGE_BYTES, "it takes one page");

/* The lowest free page is always taken, so the last slabs drain when fewer are needed. */
static struct {
	struct slab **slabs;
	size_t count;
	size_t first_slab; /* none before it has a free page */
	size_t taken;	   /* pages */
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
	slab->free[0] <<= 1;
	pool.slabs = g_renew(struct slab *, pool.slabs, pool.count + 1);
	pool.slabs[pool.count++] = slab;
}

void *pages_take(void)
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
				slab->first_word * WORD_PAGES + (size_t) __builtin_ctzll(*word);

			*word &= *word - 1;
			pool.taken++;
			return (char *) slab + index * PAGE_BYTES;
		}
	}
}

void pages_give_back(void *page)
{
	const size_t offset = (uintptr_t) page % SLAB_BYTES, index = offset / PAGE_BYTES;
	struct slab *slab = (struct slab *) ((char *) page - offset);

	slab->free[index / WORD_PAGES] |= UINT64_C(1) << index % WORD_PAGES;
	slab->first_word = MIN(slab->first_word, index / WORD_PAGES);
	slab->unswept = true;
	pool.first_slab = MIN(pool.first_slab, slab->number);
	pool.taken--;
}

static bool is_free(const struct slab *slab, size_t index)
{
	return slab->free[index / WORD_PAGES] >> index % WORD_PAGES & 1;
}

/* The system's own pages may be larger than these. */
static void discard(struct slab *slab, size_t from_index, size_t to_index)
{
	const size_t grain = (size_t) sysconf(_SC_PAGESIZE);
	const size_t from = (from_index * PAGE_BYTES + grain - 1) / grain * grain;
	const size_t to = to_index * PAGE_BYTES / grain * grain;

	if (from < to)
		madvise((char *) slab + from, to - from, MADV_DONTNEED);
}

/* One quiet session can keep a slab from ever being empty, so this goes by pages. */
static void sweep(struct slab *slab)
{
	/* Or else the kernel would fill the holes again, to make a huge page. */
	madvise(slab, SLAB_BYTES, MADV_NOHUGEPAGE);
	for (size_t index = 0; index < SLAB_PAGES; index++) {
		const size_t from = index;

		while (index < SLAB_PAGES && is_free(slab, index))
			index++;
		if (index > from)
			discard(slab, from, index);
	}
	slab->unswept = false;
}

void pages_shrink(void)
{
	const size_t kept = (pool.taken + pool.taken / 8) / SLAB_PAGES + 2;
	size_t swept = 0;

	for (size_t i = kept; i < pool.count && swept < SWEEP_LIMIT; i++) {
		if (pool.slabs[i]->unswept) {
			sweep(pool.slabs[i]);
			swept++;
		}
	}
}
