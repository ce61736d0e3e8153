/* What all parts of one run share: its loop, its counters, and how it ends. */
#pragma once

#include "src/util/cli.h"

#include <ev.h>
#include <stdint.h>

/* Since the start, over all sessions, present and past. */
struct counters {
	uint64_t events, lost_events, reconnects;
	uint64_t alerts_fired, alerts_refused, sessions_refused;
	uint64_t hook_failures;
	uint64_t stdout_drops, hook_drops, log_drops, alertmanager_drops, incident_drops;
	uint64_t journal_drops;
};

struct runtime {
	struct ev_loop *loop;
	/* Outputs then drop what they cannot take. Otherwise analysis waits for them. */
	bool live;
	struct counters counters;

	bool stopping;
	int signal; /* the one that stopped it, or 0 */
	unsigned signal_count;
	enum exit_status status;
};

/* Makes ev_run() return. The first failure decides the exit status. */
static inline void runtime_stop(struct runtime *runtime, enum exit_status status)
{
	runtime->stopping = true;
	if (runtime->status == STATUS_OK)
		runtime->status = status;
	ev_break(runtime->loop, EVBREAK_ALL);
}
