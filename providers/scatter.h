/* Places to sample a range at. Even steps would keep time with the kernel's tick. */
#pragma once

#include <stdint.h>

/* From 0 to `length`, in steps of the golden ratio, which keeps time with nothing. 0 gives 0. */
static inline int64_t scatter(int64_t length, uint32_t index)
{
	const uint32_t fraction = index * UINT32_C(0x9e3779b9);

	return (int64_t) ((double) length * fraction / 0x1p32);
}
