/* Everything that a watcher watches: the configured URLs, their relays, and this machine. */
#ifndef SRC_WATCH_FLEET_H
#define SRC_WATCH_FLEET_H

#include "src/monitor.h"

/* Loads the configuration, and insists that it names something to watch. */
struct config *fleet_load_config(const struct config_flags *flags, struct failure *failure);

/* Watches until the monitor stops, and ends every session. SIGHUP loads `flags` again. */
void fleet_run(struct monitor *monitor, const struct config_flags *flags);

#endif
