/* One session under analysis, live or recorded: its host's state and its alerts. */
#pragma once

#include "src/analysis/advice.h"
#include "src/analysis/analysis.h"

/* An ended session can be asked about for this long, if it is among the last so many. */
#define ENDED_SESSION_KEEP_NS (300 * NS_PER_S)
#define ENDED_SESSION_LIMIT 4

struct session {
	struct analysis *analysis;
	char host_name[HOST_NAME_SIZE];
	char name[SESSION_NAME_SIZE];
	struct boot_id boot; /* of a live one, once that is known */
	struct host *host;
	struct scope scope;
	struct member member;
	struct advice advice;
	struct local_names *local_names; /* NULL unless it is live and traces this very machine */
	bool only_rules_read;		 /* its history, which then keeps no more than they need */
	bool said_crowded;		 /* that the other sessions cut its window short */
	int64_t ended_at;		 /* on the monotonic clock; 0 while it runs */
	char *boot_name;		 /* from then on, what its view borrows */
};

/* `health` is NULL for a recording, and otherwise has to outlast the session. */
struct session *session_begin(struct analysis *analysis, const char *host_name, const char *name,
			      const struct health *health);
/* Resolves its alerts, tells the outputs, and frees it, a live one after a while. Accepts NULL. */
void session_end(struct session *session);
/* Frees the ended sessions whose time is up or, with `all`, every one. */
void sessions_forget_ended(struct analysis *analysis, bool all);
/*
 * Divides --total-history-memory among the sessions, the ended ones too, and cuts those that hold
 * more than their share. Their ticks do it too, so call it only to cover silent times.
 */
void sessions_share_memory(struct analysis *analysis);
/* Tells the providers what the settings and the rules need, after those have changed. */
void session_configure(struct session *session);

/* Takes what a trace declares, for a host with or without a session. */
void session_describe_host(struct host *host, struct member *member,
			   const struct trace_info *trace);
void session_describe(struct session *session, const struct trace_info *trace);
void session_apply(struct session *session, const struct event_batch *batch);
