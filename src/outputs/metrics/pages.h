/* What --listen serves. */
#pragma once

#include "src/outputs/metrics/ledger.h"

/* The metrics of the traced hosts. */
void page_host_metrics(GString *out, const struct ledger *ledger);

/* Those of the watcher itself: alerts, sources and drops. */
void page_watcher_metrics(GString *out, const struct alerts *alerts, const struct ledger *ledger);

/* A line for each source that is down. Returns whether there is none. */
bool page_health(GString *out, const struct alerts *alerts);
