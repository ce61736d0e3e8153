/*
 * The inventory: what this machine knows and its scheduler's events do not. Guests, cgroups and
 * processes are read from /proc and /sys off the loop, and told as events: each change as it is
 * found, and the whole at intervals, so that a reader may begin anywhere.
 */
#pragma once

#include "live/system/failure.h"
#include "providers/event.h"

#include <ev.h>

/* What it sends. Their domain is DOMAIN_HOST, and their `cpu` is ID_UNKNOWN. */
#define INVENTORY_KINDS                                                                      \
	(EVENT_BIT(EVENT_THREAD_FACTS) | EVENT_BIT(EVENT_PROCESS) | EVENT_BIT(EVENT_GUEST) | \
	 EVENT_BIT(EVENT_CGROUP) | EVENT_BIT(EVENT_THROTTLING))
#define INVENTORY_BATCH_LIMIT 512

struct inventory_sink {
	/*
	 * On the loop, and never from within a call to the inventory, which it must not close. The
	 * events have no time. Give them that of this call, even if they are passed on later:
	 * throttling is matched with the waits that came before it.
	 */
	void (*deliver)(void *context, const struct event_batch *batch);
	/* Optional. Says once, with its remedy, why a part of the inventory is left out. */
	void (*warn)(void *context, const char *message);
	void *context;
};

struct inventory;

/* Begins with the whole. NULL if its thread cannot be started. */
struct inventory *inventory_open(struct ev_loop *loop, const struct inventory_sink *sink,
				 struct failure *failure);
/* The same with other folders for /proc and /sys. */
struct inventory *inventory_open_at(struct ev_loop *loop, const struct inventory_sink *sink,
				    const char *proc, const char *sys, struct failure *failure);
/* Returns at once. Accepts NULL. */
void inventory_close(struct inventory *inventory);

/* Sends the whole in a moment, for a reader that is new or has missed some. */
void inventory_send_whole(struct inventory *inventory);
