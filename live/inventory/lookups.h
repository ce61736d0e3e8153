/* Reads guests' nameplates off the loop, each on a thread of its own, since any may get stuck. */
#pragma once

#include "live/inventory/nameplate.h"

#include <ev.h>

/* With this many stuck, further guests wait their turn. */
#define LOOKUP_LIMIT 16

struct lookup {
	int32_t pid, tid; /* the guest's process, and any of its threads */
	uint64_t serial;  /* the asker's own, to tell the lives of a pid apart */
};

/* On the loop. `nameplate` is NULL if it could not be read. */
typedef void lookup_answer(void *context, const struct lookup *lookup,
			   const struct nameplate *nameplate);

struct lookups;

struct lookups *lookups_new(struct ev_loop *loop, const char *proc, lookup_answer *answer,
			    void *context);
/* Drops those under way. */
void lookups_free(struct lookups *lookups);

/* Waits up to `patience_ns` for the answer. False if it has to be asked again later. */
bool lookups_ask(struct lookups *lookups, const struct lookup *lookup, int64_t patience_ns);
