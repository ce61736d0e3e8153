/* --local: the tracer of this machine, as the configuration describes it. */
#pragma once

#include "live/tracer/tracer.h"
#include "src/watch/watch.h"

struct local {
	const struct watch *watch;
	struct tracer_options options;
	struct tracer *tracer;
	struct live_url url; /* of its session; only if `has_url` */
	bool has_url;
	void (*on_url)(void *context); /* `url` has been set or changed */
	void *context;
	bool was_ready, failing;
	struct failure failure;
	struct health health;
	struct scope scope;
};

struct tracer_options local_tracer_options(const struct watch_settings *settings,
					   const struct call_events *calls, const GPtrArray *rules);

struct local *local_new(const struct watch *watch, void (*on_url)(void *context), void *context);
void local_free(struct local *local);

/* Follows the configuration. False if it has changed so that this one has to be replaced. */
bool local_reconfigure(struct local *local);

void local_assess(struct local *local);
