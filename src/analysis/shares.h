/* The fair division of an amount among those who may want more of it than there is. */
#pragma once

#include <stddef.h>

/*
 * The most that any one may hold, so that all fit in `total` and the largest give way first. It is
 * never less than an equal part. What is spare is offered to each. Sorts `held`.
 */
size_t shares_ceiling(size_t *held, size_t count, size_t total);
