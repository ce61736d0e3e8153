/* A weighted vote in constant space: whoever has most of the weight ends up leading. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* `lead` is the leader's weight less that of the others. True if the voter is to lead from now. */
static inline bool majority_overturns(int64_t *lead, bool is_leader, int64_t weight)
{
	*lead += is_leader ? weight : -weight;
	if (*lead >= 0)
		return false;
	*lead = -*lead;
	return true;
}
