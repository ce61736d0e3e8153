/* Finds out whether this machine can be traced, without changing it. */
#pragma once

#include "live/tracer/tracer.h"

enum finding_level {
	FINDING_OK,
	FINDING_WARNING,
	FINDING_FAILURE, /* a tracer with these options would not get its session */
};

/*
 * Reports on LTTng's version and daemons, on permissions and, if kernel events are wanted, on the
 * modules and their probes. A message that is not FINDING_OK ends with its remedy. The relay is
 * left out if its control port is 0.
 *
 * Blocks, but for no more than `time_limit_ms` (0 for 10 s) between findings. The work is done by
 * a child, as for a tracer: see TRACER_CHILD.
 */
void inspect_machine(const struct tracer_options *options,
		     void (*report)(void *context, enum finding_level level, const char *subject,
				    const char *message),
		     void *context);

/* That child's work. Returns its exit status. */
int inspect_child_main(const struct tracer_options *options);
