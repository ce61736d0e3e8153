/*
 * This machine's processes, and those of their threads that there is more to say of: vCPUs, and
 * threads in a cgroup apart. All are read once. After that it reads the tasks that the kernel has
 * numbered since, a few times while they are young, and those that a cgroup has been given.
 */
#pragma once

#include "live/inventory/hierarchy.h"

#define CENSUS_PROCESS_LIMIT 262144

struct census;

/* Borrows `proc`, an open folder, and `hierarchy`, which may be NULL. */
struct census *census_new(int proc, struct hierarchy *hierarchy);
/* Accepts NULL. */
void census_free(struct census *census);

/* Call it once a round. Reports what has changed. `arrivals` may be NULL. */
void census_follow(struct census *census, const GArray *arrivals, struct report *report);
/* Drops the processes that have ended, and reads a few of the others again. */
void census_sweep(struct census *census, struct report *report);

/* Reports the guests' processes, threads and cgroups. */
void census_report_guests(struct census *census, struct report *report);
/* Reports the other processes and threads. */
void census_report_others(struct census *census, struct report *report);
/* Fills in the report's `guests`. */
void census_list_guests(const struct census *census, struct report *report);
