/* A journal's totals, added up over a range. Times are in seconds. Call within a transaction. */
#pragma once

#include "src/journal/journal.h"

/* A host, a CPU, a guest or a culprit. */
struct sum {
	enum total_kind kind;
	char *host, *name, *uuid;
	GArray *subjects; /* int64_t: a guest that was renamed has several */
	struct total total;
};

struct period {
	int64_t from, to;
};

/* The least range of whole totals that has all of (from, to), which are in ns. */
struct period sums_period(struct journal *journal, int64_t from, int64_t to);

/* Every struct sum that is not zero then, with the most stolen first. The array owns them. */
GPtrArray *sums_read(struct journal *journal, struct period period);

/* A length of time that cuts the period into whole totals, and into `most` parts at most. */
int64_t sums_step(struct journal *journal, struct period period, int64_t most);
/* One sum's total in such a part. */
struct total sums_part(struct journal *journal, const struct sum *sum, struct period part);
