/* Writes entries to the journal off the loop, in order, and keeps it within its limits. */
#pragma once

#include "src/journal/entry.h"
#include "src/journal/pruning.h"
#include "src/util/runtime.h"

/* While the journal cannot be written, this much waits. Further entries are dropped and counted. */
#define SCRIBE_QUEUE_BYTES ((size_t) 64 << 20)

struct scribe;

/* `written` is called with the number of entries that are safe by now, or that will not be soon. */
struct scribe *scribe_open(struct runtime *runtime, struct journal *journal,
			   void (*written)(void *context, uint64_t count), void *context,
			   struct failure *failure);
/* Counts what is left as dropped. Accepts NULL. */
void scribe_close(struct scribe *scribe);

void scribe_limit(struct scribe *scribe, struct journal_limits limits);
/* Takes the entry over, and returns how many it has been given. */
uint64_t scribe_add(struct scribe *scribe, struct entry *entry);
/* Whether its latest attempt has failed. */
bool scribe_is_failing(const struct scribe *scribe);
/* The entries and the pruning that are worth waiting for. */
size_t scribe_backlog(const struct scribe *scribe);
