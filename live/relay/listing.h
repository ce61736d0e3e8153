/* Keeps asking one relay which sessions it has. */
#pragma once

#include "live/relay/url.h"

#include <ev.h>
#include <stddef.h>

/* Called from the loop, never from listing_open(). Neither may close the listing. */
struct listing_sink {
	void (*listed)(void *context, const struct relay_session *sessions, size_t count);
	/* Each failed attempt: refused, hung up, not a relay's live port, or mute for 5 s. */
	void (*failed)(void *context, const struct failure *failure);
	void *context;
};

struct listing;

/*
 * Lists at once and then every `period` seconds. Reconnects with a back-off of at most 5 s.
 * `sink` is NULL for a listing whose loop runs only in listing_await().
 */
struct listing *listing_open(struct ev_loop *loop, const struct relay_address *relay, double period,
			     const struct listing_sink *sink);
void listing_close(struct listing *listing);

/*
 * Runs the loop until the next answer. `*sessions` is the caller's to g_free(). If another watcher
 * breaks the loop first, it fails and leaves `failure` alone.
 */
bool listing_await(struct listing *listing, struct relay_session **sessions, size_t *count,
		   struct failure *failure);

/* The same for a single answer, on a loop of its own. */
bool listing_fetch(const struct relay_address *relay, struct relay_session **sessions,
		   size_t *count, struct failure *failure);
