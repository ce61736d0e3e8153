/* Keeps the journal within its limits. An alert that is still to be told or resolved stays. */
#pragma once

#include "src/journal/journal.h"

struct journal_limits {
	int64_t keep; /* ns before its newest time, or before now if that is earlier; 0 for ever */
	int64_t size; /* in bytes */
};

/*
 * Deletes a part of what is beyond them, so that a transaction stays short, and returns whether
 * there is more. For size, totals by the minute go first: those by the hour take their place.
 */
bool journal_prune(struct journal *journal, struct journal_limits limits, int64_t now);

/* The second before which it has no totals by the minute, or 0. */
int64_t journal_minutes_from(struct journal *journal);
