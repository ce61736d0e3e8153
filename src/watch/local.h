/* --local: the tracers of this machine, as the configuration describes them. */
#pragma once

#include "live/recorder/streamer.h"
#include "live/tracer/tracer.h"
#include "src/watch/direct.h"
#include "src/watch/local_plan.h"

/* What keeps one of the tracers from its work. */
struct trouble {
	bool present;
	struct failure failure;
};

struct local {
	const struct watch *watch;
	enum tracer_name asked, chosen;
	struct local_plan plan;
	/* Each is NULL unless the plan has a part for it. */
	struct tracer *tracer;
	struct streamer *streamer;
	struct direct *direct;
	int64_t created;   /* of the LTTng session that the streamer has joined, or 0 */
	ev_timer fallback; /* from LTTng to the recorder */

	struct live_url url; /* of its session on a relay; only if `has_url` */
	bool has_url;
	void (*on_url)(void *context); /* `url` has been set or changed */
	void *context;
	bool tracer_was_ready, streamer_was_ready;
	struct trouble of_tracer, of_recorder;
	struct health health;
	struct scope scope;
};

struct local *local_new(const struct watch *watch, void (*on_url)(void *context), void *context);
void local_free(struct local *local);

/* Follows the configuration. False if it has changed so that this one has to be replaced. */
bool local_reconfigure(struct local *local);

void local_assess(struct local *local);
