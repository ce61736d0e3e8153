/* What `watch` and `demo` share: a live monitor's life, from readiness through reloads. */
#pragma once

#include "src/commands/monitor.h"

/* Loads the configuration, and insists that it names something to watch. */
struct config *watcher_load_config(const struct flags *flags, struct failure *failure);
/* Watches until the run stops, and ends every session. SIGHUP loads `flags` again. */
void watcher_run(struct monitor *monitor, const struct flags *flags);
