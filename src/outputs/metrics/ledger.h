/*
 * The counters behind /metrics. The providers count by thread and forget what is gone; Prometheus
 * wants counters by name that never fall and that last until their final value has been scraped.
 * So the ledger takes what the providers gained since it last looked, and adds that to accounts
 * that are keyed by their labels. Whatever shares a name shares an account.
 */
#pragma once

#include "src/alerts/alert.h"
#include "src/outputs/metrics/accounts.h"

struct ledger *ledger_new(void);
void ledger_free(struct ledger *ledger);

/* Takes what the sessions among `scopes` have gained, and expires accounts. `now` is in monotonic
 * seconds. */
void ledger_update(struct ledger *ledger, const GPtrArray *scopes, double now);

/* After each tick, since the providers remember only so many vCPUs that have departed. */
void ledger_take_departed(struct ledger *ledger, const struct view *view, double now);

/* Takes the last of a session that is about to be freed. */
void ledger_end_session(struct ledger *ledger, const struct view *view, double now);
