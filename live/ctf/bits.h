/* Little-endian fields of any width and position. Callers check the bounds. */
#pragma once

#include "providers/little_endian.h"

/* `bits` is from 1 to 64. */
static inline uint64_t bit_mask(uint64_t bits)
{
	return UINT64_MAX >> (64 - bits);
}

/* Touches only the bytes that hold the `bits` bits at bit `position`. */
static inline uint64_t load_bits(const uint8_t *bytes, uint64_t position, uint64_t bits)
{
	const uint8_t *next = bytes + position / 8;
	uint64_t value = (uint64_t) *next++ >> position % 8;

	for (uint64_t loaded = 8 - position % 8; loaded < bits; loaded += 8)
		value |= (uint64_t) *next++ << loaded;
	return value & bit_mask(bits);
}

/* The first time from `clock` on whose bits under `mask` are `low_bits`. */
static inline uint64_t clock_advance(uint64_t clock, uint64_t low_bits, uint64_t mask)
{
	return clock + ((low_bits - clock) & mask);
}
