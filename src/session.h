/* One session under analysis, live or recorded: its host's state and its alerts. */
#ifndef SRC_SESSION_H
#define SRC_SESSION_H

#include "providers/host.h"
#include "src/alerts/alert.h"
#include "src/monitor.h"

struct session {
	struct monitor *monitor;
	char host_name[HOST_NAME_SIZE];
	char name[SESSION_NAME_SIZE];
	const char *reader; /* its name */
	struct host *host;
	struct alerts alerts;
	char kernel_channel[64];
	uint32_t advised; /* a bit for each piece of advice that was given */
	/* Set only when the session is live and traces this very machine. */
	struct local_names *local_guests;
};

/* `health` is NULL for a recording, and otherwise has to outlast the session. */
struct session *session_begin(struct monitor *monitor, const char *host_name, const char *name,
			      const struct health *health);

/* Resolves its alerts, prints its summary if that is wanted, and frees it. Accepts NULL. */
void session_end(struct session *session);

void session_describe(struct session *session, const struct trace_info *trace);
void session_apply(struct session *session, const struct event_batch *batch);

/* Tells the providers what the configuration needs. The rules add their thresholds afterwards. */
void session_configure(struct session *session);

/* The given name, the one on its command line, or pid-PID; NULL if `pid` is unknown. g_free() it.
 */
char *session_guest_name(const struct session *session, int32_t pid);

/* NULL if the frame has no name. The text lasts until the next call. */
const char *session_function_name(const struct session *session, const struct callstack *stack,
				  const struct frame *frame);

/* A new object with the `host` and `session` keys. */
json_t *session_json(const struct session *session);

#endif
