/* What `watch` and `demo` share: a live monitor's life, from readiness through reloads. */
#pragma once

#include "src/commands/monitor.h"

/* Opens a live monitor as `flags` say. Logs any failure, and returns an exit status. */
int watcher_open(struct monitor *monitor, const struct flags *flags);
/* Watches until the run stops, and ends every session. SIGHUP loads `flags` again. */
void watcher_run(struct monitor *monitor, const struct flags *flags);
