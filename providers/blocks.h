/*
 * The memory behind every history of the process, in blocks of one size. What one session gives
 * back, any other can take. Only the loop's thread may call these.
 */
#pragma once

#include <stddef.h>

#define BLOCK_BYTES 256

/* Aligned to its size, and not zeroed. Aborts if there is no memory, as g_malloc() does. */
void *blocks_take(void);
void blocks_give_back(void *block);

/* Returns some of the free memory that is well beyond present needs to the system. */
void blocks_shrink(void);
