/* Joins guests' sessions to their hosts': gives the searches time, and tells what they find. */
#pragma once

#include "live/source.h"
#include "providers/join/pairing.h"
#include "src/rules/view.h"
#include "src/util/runtime.h"

struct joining {
	const struct runtime *runtime;
	struct pairing *pairing;
	const struct names *names;
	bool is_on, had_names;
	int64_t credit;	   /* look-ups in history that the searches may still make */
	int64_t passed_at; /* on the monotonic clock */
	ev_timer timer;	   /* live, for when no session has ticks */
};

/* `joining` must not move. */
void joining_open(struct joining *joining, const struct runtime *runtime,
		  const struct names *names);
/* Remove its members first. */
void joining_close(struct joining *joining);
/* After the names have changed too. */
void joining_configure(struct joining *joining, bool is_on);

/* Makes a member of the view, which then points to it. */
void joining_prepare(struct member *member, struct view *view);
/* Takes what a kernel's trace says of its machine. */
void joining_describe(struct member *member, const struct trace_info *trace);

/* Lets the searches go on for a moment. For recordings, call it once for each tick. */
void joining_pass(struct joining *joining);
/* For recordings that have been read: finds what is left to find. */
void joining_settle(struct joining *joining);
