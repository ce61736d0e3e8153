/*
 * Up to 128 keys, in order, in vector registers. To replace the least takes no branch, and two
 * instructions for each eight keys. It is written for AVX2.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LADDER_WIDTH ((size_t) 8)
/* Its rungs are a multiple of this, and each multiple takes a loop of its own. */
#define LADDER_RUNG_STEP 4
#define LADDER_RUNG_LIMIT 16

/* Of `n` rungs, the key of rank `r` is on rung `r % n`. So keys move a whole rung at a time. */
struct ladder {
	uint32_t rungs[LADDER_RUNG_LIMIT][LADDER_WIDTH];
};

#ifdef __x86_64__
#define HAS_LADDER

#include <immintrin.h>

/* For all that uses the functions below. */
#define LADDER_CODE __attribute__((target("avx2")))

static inline bool ladder_runs_here(void)
{
	return __builtin_cpu_supports("avx2");
}

static inline __m256i_u *ladder_rungs(struct ladder *ladder)
{
	return (__m256i_u *) ladder->rungs;
}

/* To or from a local array, which stays in registers if `count` is a constant. */
static inline LADDER_CODE void ladder_copy(__m256i_u *to, const __m256i_u *from, size_t count)
{
#pragma GCC unroll 16
	for (size_t i = 0; i < count; i++)
		to[i] = from[i];
}

/*
 * Drops the least key, puts `key` in its place among the others, and returns the least. Each rank
 * takes the middle one of its own key, the next rank's and the new one.
 */
static inline LADDER_CODE uint32_t ladder_replace(__m256i_u *rungs, size_t count, uint32_t key)
{
	const uint32_t second = (uint32_t) _mm256_cvtsi256_si32(rungs[1]);
	const __m256i keys = _mm256_set1_epi32((int) key);
	const __m256i beyond = _mm256_or_si256(
		_mm256_permutevar8x32_epi32(rungs[0], _mm256_setr_epi32(1, 2, 3, 4, 5, 6, 7, 7)),
		_mm256_setr_epi32(0, 0, 0, 0, 0, 0, 0, -1));

	rungs[0] = _mm256_blend_epi32(rungs[0], keys, 1);
#pragma GCC unroll 16
	for (size_t i = 0; i < count; i++)
		rungs[i] = _mm256_min_epu32(_mm256_max_epu32(rungs[i], keys),
					    i + 1 < count ? rungs[i + 1] : beyond);
	return key < second ? key : second;
}

#endif
