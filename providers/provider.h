/* What a provider subscribes to. host.c lists them all, and calls them in that order. */
#pragma once

#include "providers/sched/sched.h"

/* Every member is optional. `self` is the provider's own state. */
struct provider {
	/* After the scheduler's machine has had the event. */
	void (*on_event[EVENT_KIND_COUNT])(void *self, const struct resolved_event *in);
	void (*on_transition[TRANSITION_KIND_COUNT])(void *self, const struct transition *change);
	/* At each tick, before the host is read and after. */
	void (*tick)(void *self);
	void (*end_tick)(void *self);
	void (*release)(void *self);
};
