/* Marks: moments at which a guest's CPU had an event, and so its vCPU was running. */
#pragma once

#include "providers/sleeps.h"

/* A session with more CPUs is not taken for a guest's. */
#define GUEST_CPU_LIMIT 1024
/* Marks are gathered for this much of a guest's time at once. */
#define SLAB_NS (200 * NS_PER_MS)

struct guest_mark {
	int64_t time;
	int64_t before; /* the CPU's mark before it in the slab, or else the slab's start */
	int32_t cpu;
};

/* How many CPUs it uses. A tracer may have streams for more, that are never online. */
int32_t marks_cpu_count(const struct sleeps *guest);

/*
 * Replaces `marks` with some of those in (from, to], which is at most a slab, in time order. The
 * ends of the longest silences are among them. Returns the look-ups in history that it took, whose
 * number does not grow with that of the events.
 */
int64_t marks_gather(const struct sleeps *guest, int64_t from, int64_t to, GArray *marks);

/* The time of the guest's last switch or interrupt by `time`, or a little after; 0 for none. */
int64_t marks_last_by(const struct sleeps *guest, int64_t time);
