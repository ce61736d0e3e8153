/*
 * This machine's cgroups: those of version 1's cpu controller if that is mounted, otherwise
 * version 2's. They are walked once, and then followed with inotify.
 */
#pragma once

#include "live/inventory/report.h"

#define HIERARCHY_CGROUP_LIMIT 65536

/* Threads or processes that may have come to a cgroup. */
struct arrivals {
	uint64_t cgroup;
	GArray *ids; /* int32_t */
	bool threads;
};

struct hierarchy;

/* Reports them all, and makes arrivals of the threads that may be apart from their processes. */
struct hierarchy *hierarchy_open(const char *sys, struct report *report);
/* Both accept NULL, which has no cgroups. */
void hierarchy_close(struct hierarchy *hierarchy);
/* The id of the cgroup that a thread is in, which is reported if it is new; or 0. */
uint64_t hierarchy_locate(struct hierarchy *hierarchy, int proc, int32_t pid, int32_t tid,
			  struct report *report);

/* Reports what has changed. Returns struct arrivals, which last until the next call. */
const GArray *hierarchy_follow(struct hierarchy *hierarchy, struct report *report);
/* Reads some of those again that inotify does not cover, and makes up for notices that were lost.
 */
void hierarchy_sweep(struct hierarchy *hierarchy, struct report *report);
/* Call it once a round. Reads the throttling of those that are due. */
void hierarchy_sample(struct hierarchy *hierarchy, struct report *report);

void hierarchy_report_all(struct hierarchy *hierarchy, struct report *report);
/* Reports a cgroup with its ancestors, once a round, and makes their throttling due. */
void hierarchy_report_line(struct hierarchy *hierarchy, uint64_t id, struct report *report);
