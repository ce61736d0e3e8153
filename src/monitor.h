/* One run of the program: its loop, configuration, sessions and outputs. */
#ifndef SRC_MONITOR_H
#define SRC_MONITOR_H

#include "src/config/config.h"
#include "src/outputs/output.h"

#include <ev.h>

enum monitor_mode {
	MONITOR_LIVE,	  /* outputs never hold analysis up, and drop what they cannot take */
	MONITOR_RECORDED, /* analysis waits for the outputs, which drop nothing */
	MONITOR_SILENT,	  /* no outputs: the state is only asked about */
};

/* Since the start, over all sessions, present and past. */
struct counters {
	uint64_t events, lost_events, reconnects;
	uint64_t alerts_fired, alerts_refused, sessions_refused;
	uint64_t hook_failures;
	uint64_t stdout_drops, hook_drops, log_drops, alertmanager_drops, incident_drops;
};

struct monitor {
	struct ev_loop *loop;
	enum monitor_mode mode;
	struct config *config;
	struct outputs *outputs;
	struct symbols *symbols;
	GPtrArray *sessions; /* struct session, oldest first; each adds and removes itself */
	GPtrArray *scopes;   /* struct alerts, likewise */
	struct counters counters;
	bool stopping;
	int signal; /* the one that stopped it, or 0 */
	enum exit_status status;
	ev_signal interrupt, terminate;
};

/* Takes `config` over, and frees it if an output cannot be opened. */
bool monitor_open(struct monitor *monitor, enum monitor_mode mode, struct config *config,
		  struct failure *failure);

/* Makes ev_run() return. The first failure decides the exit status. */
void monitor_stop(struct monitor *monitor, enum exit_status status);

/* Changes to `config`, and takes it over. If an output refuses it, the old one stays. */
bool monitor_reconfigure(struct monitor *monitor, struct config *config, struct failure *failure);

/* End the sessions first. Lets the outputs finish, and returns the exit status. */
int monitor_close(struct monitor *monitor);

/* The records of every firing alert, as a new array. */
json_t *monitor_firing(const struct monitor *monitor);

#endif
