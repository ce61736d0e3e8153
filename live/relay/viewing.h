/* The viewing of a live session, as requests and replies. It has no socket and reads no clock. */
#pragma once

#include "live/relay/viewing_state.h"

/* `send` queues a request, whose reply must be passed back in its turn. */
struct viewing *viewing_new(const char *title, const struct call_events *calls,
			    const struct source_sink *sink,
			    void (*send)(void *context, const struct viewer_request *request),
			    void *context);
void viewing_free(struct viewing *self);

/* False if it cannot take another. */
bool viewing_attach(struct viewing *self, const struct relay_session *domain, bool from_start);

/* In ns; 0 for a relay so near that a packet of each stream in each round trip is plenty. */
void viewing_set_distance(struct viewing *self, int64_t round_trip);

/*
 * Goes on over a new connection, after a cut, SOURCE_BUSY or viewing_wants_connection(). No reply
 * to an earlier request may follow. No event is delivered twice, and what is gone is a loss.
 */
void viewing_resume(struct viewing *self, int64_t now);

static inline bool viewing_wants_connection(const struct viewing *self)
{
	return self->scout.ahead && self->scout.done;
}

/* `now` is monotonic, in ns. */
void viewing_take_reply(struct viewing *self, const struct viewer_request *request,
			const struct viewer_reply *reply, int64_t now);

/*
 * Delivers one batch at most, and sends what is due. Returns when to call it again if no reply
 * comes first: `now` if there is more to do, INT64_MAX for never.
 */
int64_t viewing_step(struct viewing *self, int64_t now);
