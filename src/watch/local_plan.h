/* What --local is to trace, with which tracer, and where that goes. */
#pragma once

#include "live/tracer/options.h"
#include "src/watch/watch.h"

struct tracer_choice {
	enum tracer_name tracer; /* TRACER_AUTO if the kernel is not to be traced at all */
	struct failure reason;	 /* to follow "since"; it may go on to a remedy */
};

struct local_plan {
	/* Where the session goes, and LTTng's share of the events, which may be none. */
	struct tracer_options session;
	bool uses_recorder;
	unsigned recorder_topics; /* of RECORDER_TOPICS */
};

bool local_traces_kernel(const struct watch_settings *settings, const GPtrArray *rules);

/* Looks at this machine if the settings leave the choice open, and changes nothing. */
struct tracer_choice local_choose_tracer(const struct watch_settings *settings,
					 const GPtrArray *rules);

struct local_plan local_plan(const struct watch_settings *settings, const struct call_events *calls,
			     const GPtrArray *rules, enum tracer_name tracer);

/* Whether a relay has a part in it. If not, the recorder feeds the analysis directly. */
static inline bool local_plan_has_relay(const struct local_plan *plan)
{
	return plan->session.remote || plan->session.event_kinds;
}

/* As --tracer takes it. */
const char *tracer_word(enum tracer_name tracer);
