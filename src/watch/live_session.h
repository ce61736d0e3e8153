/* Feeds one live session from whatever source it has at the time, and keeps track of its health. */
#pragma once

#include "src/analysis/session.h"
#include "src/watch/watch.h"

/* The kernel traces of one name that are remembered. */
#define KERNEL_TRACE_LIMIT 16
/* This many hexadecimal digits of its boot's id tell a machine from its namesakes. */
#define BOOT_NAME_LENGTH 8

/* What a live session tells whoever opens its sources. */
struct live_owner {
	void (*attached)(void *context);
	void (*events_lost)(void *context);
	void (*disowned)(void *context, uint64_t part, const struct boot_id *boot);
	/* The source has been closed, or kept as `cut`. `failure` is NULL for SOURCE_FINISHED. */
	void (*ended)(void *context, enum source_end end, const struct failure *failure);
	void *context;
};

/* Times are on the monotonic clock, unless they say otherwise. */
struct live_session {
	const struct watch *watch;
	struct live_owner owner;
	char host[HOST_NAME_SIZE], name[SESSION_NAME_SIZE];
	struct boot_id boot;
	char boot_name[BOOT_NAME_LENGTH + 1];
	struct session *session; /* NULL while it is dormant: read, but not analysed or shown */
	struct source *source;	 /* the owner sets it; NULL between two */
	struct source *cut;	 /* the last source, if that can be resumed */
	struct health
		health; /* the owner counts the silence, and names the problem and the distance */
	uint64_t deliveries;
	bool was_attached;
	bool paused_elsewhere; /* something between here and the host is down: that is no lag */

	struct trace_info kernel; /* the newest */
	uint8_t kernel_uuids[KERNEL_TRACE_LIMIT][16];
	size_t kernel_count;
	event_set user_event_kinds, inventory_kinds;
	bool after_gap;		/* the next batch does not continue the last */
	int64_t repeated_until; /* trace time: the new source has only got so far, or 0 */
	bool rereads;		/* the owner sets it: a new trace can be had from its start */
	bool missed_start;	/* of such a trace, so the owner has to open another source */
	int64_t past_until;	/* trace time: a source has gone back to catch up to there; or 0 */
	bool reads_backlog;
	int64_t delivered_at;
	int64_t fresh_at; /* the last delivery that was no backlog: the host was alive then */
	int64_t lag_wall, lag_trace; /* the two clocks when the source was last not behind */
	int64_t lag, worst_lag;
	int64_t caught_up_since, caught_up_at; /* the first and the last of a run of notices */
};

/* It starts dormant. Takes `url` over. `live` must not move. */
void live_session_open(struct live_session *live, const struct watch *watch,
		       const struct live_owner *owner, const char *host, const char *name,
		       char *url);
/* Judges its health a last time, and ends the session. */
void live_session_close(struct live_session *live);

/* Begins the session, unless there is one. News from the source does so too. */
void live_session_wake(struct live_session *live);
/* Ends the session, and goes on reading in case the host was only frozen. */
void live_session_retire(struct live_session *live);

/* To open a source with. */
struct source_sink live_session_sink(struct live_session *live);
/* Closes the source. What the next one delivers will follow a gap. */
void live_session_drop_source(struct live_session *live);
/* Makes the cut source the source again. */
void live_session_resume(struct live_session *live);
/* Counts a loss from now until then, in trace time, for what could not be read. */
void live_session_lose(struct live_session *live, int64_t until);
/* Has its alerts marked as late, until the source has caught up. */
void live_session_set_backlog(struct live_session *live, bool reads_backlog);
void live_session_set_paused_elsewhere(struct live_session *live, bool paused);
/* Evaluates the rules on its health. */
void live_session_assess(struct live_session *live);

/* For how long its source has been finding nothing new, in ns. */
int64_t live_session_quiet_ns(const struct live_session *live);

static inline bool live_session_has_begun(const struct live_session *live)
{
	return live->session && live->session->host->model.began;
}
