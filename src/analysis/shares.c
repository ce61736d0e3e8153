#include "src/analysis/shares.h"

#include <stdlib.h>

static int compare_sizes(const void *a, const void *b)
{
	const size_t left = *(const size_t *) a, right = *(const size_t *) b;

	return (left > right) - (left < right);
}

size_t shares_ceiling(size_t *held, size_t count, size_t total)
{
	if (!count)
		return total;
	qsort(held, count, sizeof(*held), compare_sizes);
	for (; count > 1 && *held <= total / count; count--)
		total -= *held++;
	return total / count;
}
