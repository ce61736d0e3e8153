/*
 * Every use of libbpf. These calls block, so make them on a worker, and one at a time. Only
 * descriptors hold the probes in the kernel, and so they go when this process does.
 */
#pragma once

#include "live/recorder/ring.h"
#include "live/system/failure.h"
#include "providers/event.h"

#include <glib.h>

struct probes {
	struct cpu_rings *cpus; /* by number, as far as the last that is plugged in */
	size_t cpu_count;
};

/*
 * Starts recording the scheduler and, if `topics` has TOPIC_INTERRUPTS, those. Whatever libbpf has
 * to say is appended to `log`. NULL on failure.
 */
struct probes *probes_open(unsigned topics, GString *log, struct failure *failure);

/* Both are safe on any thread. The last unref stops the recording, and accepts NULL. */
struct probes *probes_ref(struct probes *probes);
void probes_unref(struct probes *probes);

/* Adds guests' entries and exits, if it was opened with TOPIC_KVM. May be tried again. */
bool probes_attach_kvm(struct probes *probes, struct failure *failure);

/* Whether a CPU has been plugged in that has no rings. */
bool probes_miss_a_cpu(const struct probes *probes);

/* Records of every thread's facts and state. NULL on failure. */
GBytes *probes_dump(const struct probes *probes, struct failure *failure);
