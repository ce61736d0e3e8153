/* One relay: keeps an attachment for each of its sessions that a target matches. */
#pragma once

#include "src/watch/target.h"

/* Over all relays. */
#define SESSION_LIMIT 1024

struct watched_relay {
	const struct watch *watch;
	struct relay_address address;
	struct listing *listing;
	GPtrArray *targets;
	GHashTable *names; /* struct namesakes, by host and name */
	GArray *finished;  /* ids of entries that are still listed but not to be read again */
	int64_t created, listed_at; /* monotonic; `listed_at` is 0 before the first answer */
	uint64_t first_new_id;	    /* entries before this one were there when watching began */
	bool has_new_target;
	bool down;
};

struct watched_relay *watched_relay_new(const struct watch *watch,
					const struct relay_address *address);
void watched_relay_free(struct watched_relay *relay);

/* Finds or adds the target, and marks it as wanted. `tracer` made its session, or is NULL. */
void watched_relay_want(struct watched_relay *relay, const struct live_url *url,
			struct tracer *tracer);

/* Removes the targets that are not marked, with their sessions, and clears the marks. */
void watched_relay_prune(struct watched_relay *relay);

/* Ends the session that a tracer made, before that tracer is closed. */
void watched_relay_disown(struct watched_relay *relay, const struct tracer *tracer);

/* Ends the sessions that are over, and evaluates the health of the others and of the targets. */
void watched_relay_assess(struct watched_relay *relay);
