/* One run of the program: the wiring of its configuration, analysis and outputs. */
#pragma once

#include "src/analysis/session.h"
#include "src/config/flags.h"

enum monitor_mode {
	MONITOR_LIVE,	  /* it also answers queries */
	MONITOR_RECORDED, /* analysis waits for the outputs, which drop nothing */
	MONITOR_SILENT,	  /* no outputs: the state is only asked about */
};

struct monitor {
	struct runtime runtime;
	struct config *config;
	struct output_context output_context;
	struct analysis analysis;
	struct server *server; /* NULL unless it is live */
	ev_signal interrupt, terminate;
};

/* As flags_parse(), with the options of every part. */
struct flags *monitor_parse_flags(const struct cli_command *command, enum option_use use, int argc,
				  char **argv, void *context, const char *const **operands);

/* Takes `config` over, and frees it if an output cannot be opened. `monitor` must not move. */
bool monitor_open(struct monitor *monitor, enum monitor_mode mode, struct config *config,
		  struct failure *failure);
/*
 * Changes to `config`, and returns the one that is left over, for config_free(): the old one, or
 * `config` itself if a part refuses it.
 */
struct config *monitor_reconfigure(struct monitor *monitor, struct config *config,
				   struct failure *failure);
/* End the sessions first. Lets the outputs finish, and returns the exit status. */
int monitor_close(struct monitor *monitor);
