/* What the last watcher left unfinished, as the journal has it. */
#pragma once

#include "src/alerts/carried.h"
#include "src/journal/journal.h"

/* One alert's records that one recipient has yet to be told. */
struct debt {
	char *recipient;
	const struct record *record; /* the later one */
	bool has_heard;		     /* of its firing, and so is owed only the resolution */
};

/* Within a transaction. Adds the alerts that are firing, and returns the debts, oldest first. */
GArray *recall(struct journal *journal, struct carried *carried);
