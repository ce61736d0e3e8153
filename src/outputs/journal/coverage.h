/* The trace time that the journal has totals for, by session, so that none is counted twice. */
#pragma once

#include "src/journal/journal.h"

/* (first, last], in ns. */
struct stretch_filed {
	int64_t first, last;
};

/* A table of GArrays of those, each in order. Within a transaction. */
GHashTable *coverage_load(struct journal *journal);
/* A session's array, which the table keeps. Unref it. */
GArray *coverage_of(GHashTable *table, const char *host, const char *session);

bool coverage_overlaps(const GArray *stretches, int64_t first, int64_t last);
void coverage_add(GArray *stretches, int64_t first, int64_t last);
/* Forgets what ended before that time, but for the sessions that are being tallied. */
void coverage_forget(GHashTable *table, int64_t before);
