/* The viewing of a live session, as requests and replies. It has no socket and reads no clock. */
#pragma once

#include "live/relay/rewind.h"
#include "live/relay/scout.h"
#include "live/relay/stall.h"

#define VIEWED_DOMAIN_LIMIT 64
#define LIVE_TRACE_LIMIT 4096

struct viewing {
	struct viewing_link link;
	struct source_sink sink; /* all but `ended` */
	struct call_events calls;
	char *title; /* for messages */
	GPtrArray *domains, *traces;
	GPtrArray *streams; /* in the order that settles ties */
	struct merge merge;
	struct stall_watch stalls;
	struct scout scout;
	struct rewind rewind; /* the owner may set it, before anything is attached */
	struct boot_id boot;  /* whose domains it keeps: the first seen, unless the owner sets it */
	int64_t resumed_at, pumped_at;
	bool paused; /* by the owner: nothing is delivered */
	bool attached;
	bool answered; /* since the last step */
	bool merging;  /* the last step left some to do */

	bool over;     /* then these say why */
	bool has_past; /* another viewing is to take over, with its `rewind` */
	enum source_end end;
	enum metadata_status metadata_status;
	struct failure failure;
};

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
