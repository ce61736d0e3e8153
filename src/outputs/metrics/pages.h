/* What --listen serves. */
#pragma once

#include "src/outputs/metrics/statement.h"

/* The metrics of the traced hosts. Any thread may call it. */
void page_host_metrics(GString *out, const struct statement *statement);

/* Those of the watcher itself: alerts, sources and drops. */
void page_watcher_metrics(GString *out, const struct alerts *alerts, const struct ledger *ledger);

/* A line for each source that is down. Returns whether there is none. */
bool page_health(GString *out, const struct alerts *alerts);
