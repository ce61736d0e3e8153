/* One URL that is being watched, and the alert for when nothing can be had from it. */
#pragma once

#include "live/tracer/tracer.h"
#include "src/watch/watch.h"

struct target {
	const struct watch *watch;
	struct live_url url;
	struct tracer *tracer; /* the one that makes its session, or NULL */
	bool wanted;	       /* by the configuration that is being applied */
	bool had_session;
	int64_t empty_ns; /* for how long the relay has been up with no session for it */
	bool complained;
	struct failure failure;
	struct health health;
	struct scope scope;
};

struct target *target_new(const struct watch *watch, const struct live_url *url);
void target_free(struct target *target);

/* The relay has answered, for `elapsed` ns since the last call. */
void target_listed(struct target *target, bool has_session, int64_t elapsed);
void target_unreachable(struct target *target, const struct failure *failure);

/* For --until-end: it has had sessions, and has none now. */
bool target_is_over(const struct target *target);
