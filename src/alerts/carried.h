/* The alerts that an earlier watcher left firing, until this one has seen what became of them. */
#pragma once

#include "src/alerts/record.h"

/* Valid when zeroed. The journal holds each rule of each session to FINDING_LIMIT of them. */
struct carried {
	GQueue records;			/* as they fired, oldest first */
	GHashTable *by_key;		/* their links */
	int64_t orphaned_ns, waited_ns; /* of review: with every source up, and in all */
};

/* Takes a reference. False if it has one of that key already. */
bool carried_add(struct carried *carried, const struct record *record);
/* Borrowed; NULL if it has none of that key. */
const struct record *carried_find(const struct carried *carried, const char *key);
void carried_remove(struct carried *carried, const struct record *record);
void carried_release(struct carried *carried);
