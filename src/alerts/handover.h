/* Resolves the alerts that were carried over a restart, once it is clear that they are over. */
#pragma once

#include "src/alerts/alert.h"

/* Call it about once a second; `elapsed` is the ns since the last time. */
void handover_review(struct alerts *alerts, int64_t elapsed);
