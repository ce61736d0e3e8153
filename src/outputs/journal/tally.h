/* Turns one session's running totals into the journal's periods, a minute at most each. */
#pragma once

#include "src/journal/entry.h"
#include "src/rules/view.h"

/* Of the host's tasks that take from guests in a minute, the rest are summed as this. */
#define TALLY_TASK_LIMIT 64
#define OTHER_TASKS "(others)"

struct tally;

/* Takes a reference to the session's coverage, and adds to that. */
struct tally *tally_new(const struct view *view, GArray *coverage);
void tally_free(gpointer data);

/* Call it after each tick, and once at the end. Returns a period that is complete, or NULL. */
struct entry *tally_advance(struct tally *tally, bool ending);
