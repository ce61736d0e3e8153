/*
 * The eBPF recorder, as a live source: this kernel's events and the inventory, with no daemon and
 * no file. It ends with SOURCE_FINISHED when a new one would do better, as after the clock was set.
 */
#pragma once

#include "live/source.h"

#include <ev.h>

#define RECORDER_NAME "ebpf"
/* Those that are recorded only on request. The scheduler's always are. */
#define RECORDER_TOPICS (TOPIC_KVM | TOPIC_INTERRUPTS)
/* How long to leave it before opening another, after one has failed. */
#define RECORDER_RETRY_S 5.0

/* What stays the same for as long as a recorder lasts. */
struct recorder_setting {
	uint32_t cpu_count;
	int64_t clock_offset; /* ns that are added to CLOCK_MONOTONIC to make events' times */
};

/* `topics` holds enum event_topic. */
struct source *recorder_open(struct ev_loop *loop, unsigned topics, const struct source_sink *sink);

/* Known from its first `described` on. */
struct recorder_setting recorder_setting(const struct source *source);

/* Tells the inventory and every thread's state again, for a reader that has missed them. */
void recorder_repeat(struct source *source);
