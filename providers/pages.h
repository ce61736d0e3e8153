/*
 * The memory behind every history of the process, in pages of one size. What one session gives
 * back, any other can take. Only the loop's thread may call these.
 */
#pragma once

#include <stddef.h>

#define PAGE_BYTES ((size_t) 4 << 10)

/* Aligned to its size, and not zeroed. Aborts if there is no memory, as g_malloc() does. */
void *pages_take(void);
void pages_give_back(void *page);

/* Returns some of the free memory that is well beyond present needs to the system. */
void pages_shrink(void);
