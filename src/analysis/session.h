/* One session under analysis, live or recorded: its host's state and its alerts. */
#pragma once

#include "src/analysis/advice.h"
#include "src/analysis/analysis.h"

struct session {
	struct analysis *analysis;
	char host_name[HOST_NAME_SIZE];
	char name[SESSION_NAME_SIZE];
	struct boot_id boot; /* of a live one, once that is known */
	struct host *host;
	struct scope scope;
	struct advice advice;
	struct local_names *local_names; /* NULL unless it is live and traces this very machine */
};

/* `health` is NULL for a recording, and otherwise has to outlast the session. */
struct session *session_begin(struct analysis *analysis, const char *host_name, const char *name,
			      const struct health *health);
/* Resolves its alerts, tells the outputs, and frees it. Accepts NULL. */
void session_end(struct session *session);
/* Tells the providers what the settings and the rules need, after those have changed. */
void session_configure(struct session *session);

void session_describe(struct session *session, const struct trace_info *trace);
void session_apply(struct session *session, const struct event_batch *batch);
