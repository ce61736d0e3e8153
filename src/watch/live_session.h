/* Feeds one live session from whatever source it has at the time, and keeps track of its health. */
#pragma once

#include "src/analysis/session.h"
#include "src/watch/watch.h"

/* The kernel traces of one name that are remembered. */
#define KERNEL_TRACE_LIMIT 16

/* What a live session tells whoever opens its sources. */
struct live_owner {
	void (*attached)(void *context);
	void (*events_lost)(void *context);
	/* The source has been closed. `failure` is NULL for SOURCE_FINISHED. */
	void (*ended)(void *context, enum source_end end, const struct failure *failure);
	void *context;
};

/* Times are on the monotonic clock, unless they say otherwise. */
struct live_session {
	const struct watch *watch;
	struct live_owner owner;
	struct session *session;
	struct source *source; /* the owner sets it; NULL between two */
	struct health health;  /* the owner counts the silence, and names the problem */
	uint64_t deliveries;
	bool was_attached;
	bool paused_elsewhere; /* something between here and the host is down: that is no lag */

	struct trace_info kernel; /* the newest */
	uint8_t kernel_uuids[KERNEL_TRACE_LIMIT][16];
	size_t kernel_count;
	event_set user_event_kinds;
	bool after_gap;		     /* the next batch does not continue the last */
	int64_t lag_wall, lag_trace; /* the two clocks when the source was last not behind */
	int64_t lag, worst_lag;
	int64_t caught_up_since, caught_up_at; /* the first and the last of a run of notices */
};

/* Begins the session. Takes `url` over. `live` must not move. */
void live_session_open(struct live_session *live, const struct watch *watch,
		       const struct live_owner *owner, const char *host, const char *name,
		       char *url);
/* Judges its health a last time, and ends the session. */
void live_session_close(struct live_session *live);

/* To open a source with. */
struct source_sink live_session_sink(struct live_session *live);
/* Closes the source. What the next one delivers will follow a gap. */
void live_session_drop_source(struct live_session *live);
void live_session_set_paused_elsewhere(struct live_session *live, bool paused);
/* Evaluates the rules on its health. */
void live_session_assess(struct live_session *live);

static inline bool live_session_has_begun(const struct live_session *live)
{
	return live->session->host->model.began;
}
