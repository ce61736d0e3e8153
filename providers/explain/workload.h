/*
 * Adds up the time of each container, unit or other cgroup, for those who have that interest. It
 * reads the history once a second, so it costs nothing for each event.
 */
#pragma once

#include "providers/provider.h"

/* Its state is the struct sched. The totals are each cgroup_workload()'s `spent`. */
extern const struct provider workload_provider;

/* As in metrics. */
const char *workload_wait_name(enum workload_wait cause);
