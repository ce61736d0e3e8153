/*
 * When a cgroup's quota held its threads back. No event marks that. The inventory samples the
 * kernel's total, and each gain goes to the cgroup's longest holdups since the sample before. A
 * holdup that no sample covers yet is presumed to be a throttle if it looks like the last ones.
 */
#pragma once

#include "providers/provider.h"

/* The history that it takes to place a throttle. */
#define QUOTA_HISTORY_NS (4 * NS_PER_S)

struct quotas {
	const struct sched *sched;
	GPtrArray *all; /* struct quota */
};

struct throttle {
	int64_t from, to;
	const struct cgroup *by;
};

extern const struct provider quota_provider;

void quotas_init(struct quotas *quotas, const struct sched *sched);

/* The nearest of a cgroup, which may be NULL, and its ancestors that has lately had a quota. */
const struct cgroup *quota_nearest(const struct cgroup *cgroup);
/* The first throttle of a cgroup or an ancestor on the CPU, cut to (from, to]. False if none. */
bool quota_next_throttle(const struct cgroup *cgroup, int32_t cpu, int64_t from, int64_t to,
			 struct throttle *throttle);
/* Until when its throttles are known and not presumed; INT64_MAX if it is under no quota. */
int64_t quota_settled_until(const struct cgroup *cgroup, int64_t now);
