/*
 * Carries this machine's inventory beside an LTTng session, which cannot take events of ours: as
 * one more session on its relay, under the same names and in the same folder.
 */
#pragma once

#include "live/publish/publisher.h"

/* Called from the loop. Neither may close the companion. */
struct companion_sink {
	/* Once: the relay lists its session, or the first attempt at that has failed. */
	void (*settled)(void *context);
	void (*noted)(void *context, bool warning, const char *message);
	void *context;
};

struct companion;

/* `destination` needs no kinds and no clock. The session stays empty until companion_start(). */
struct companion *companion_open(struct ev_loop *loop, const struct publisher_options *destination,
				 const struct companion_sink *sink);

/* Each of these accepts NULL. */

/* Call it once LTTng's streams are on the relay: time must not move for a viewer without them. */
void companion_start(struct companion *companion);

/* Sends the whole inventory in a moment, for a viewer that is new. */
void companion_repeat(struct companion *companion);

/* Whether its session has this id on the relay. */
bool companion_is_listed_as(const struct companion *companion, uint64_t id);

/* Ends its session `in_order`, which may take 0.7 s, or else by hanging up. */
void companion_close(struct companion *companion, bool in_order);
