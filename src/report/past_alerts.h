/* The records of the alerts that were open at some time in a range. */
#pragma once

#include "src/report/inquiry.h"

/*
 * Calls `take` with each as a line of JSON, oldest first, until it returns false. No transaction is
 * open meanwhile, since one that waits for a pager would make the watcher's log file grow.
 */
bool past_alerts_read(struct journal *journal, const struct inquiry *inquiry,
		      bool (*take)(void *context, const char *record), void *context,
		      struct failure *failure);
