/* Decides when a tracer starts a session daemon or a relay of its own, and how. */
#ifndef LIVE_TRACER_TRACER_DAEMONS_H
#define LIVE_TRACER_TRACER_DAEMONS_H

#include "live/tracer/daemon.h"
#include "live/tracer/tracer.h"

/* One of the two daemons, whoever runs it. Times are from g_get_monotonic_time(). */
struct daemon_role {
	struct daemon own;
	bool foreign;	    /* the last one that served was someone else's */
	int64_t not_before; /* when ours may be started */
	int64_t started_at;
	unsigned int attempts; /* at starting ours, since the role was last filled */
};

enum provision {
	PROVISION_STARTED,
	PROVISION_LOST,	      /* someone else's has gone, and gets a while to come back */
	PROVISION_WAITING,    /* for that, or for ours to answer */
	PROVISION_IMPOSSIBLE, /* `failure` says why */
};

/* Notes that the role is filled. */
void daemon_role_served(struct daemon_role *role);

/* Each answers a report that the daemon is absent. */
enum provision provide_session_daemon(struct daemon_role *role,
				      const struct tracer_options *options,
				      struct failure *failure);
enum provision provide_relay(struct daemon_role *role, const struct tracer_options *options,
			     const char *workspace, struct failure *failure);

#endif
