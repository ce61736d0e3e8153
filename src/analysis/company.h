/*
 * The other recordings in a folder, read in silence beside the one that is under analysis, so that
 * it can be joined to its guests or its host. Each is a witness, with a history and no rules.
 */
#pragma once

#include "src/analysis/session.h"

/* Further recordings are analysed, but joined to none. */
#define WITNESS_LIMIT 256

/* Reads enough of each recording to tell whether it has guests. Both have to outlast it. */
struct company *company_new(struct analysis *analysis, const GPtrArray *recordings);
void company_free(struct company *company);
typedef struct company recording_company;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(recording_company, company_free)

/* Whether no recording can be joined to another. */
bool company_is_empty(const struct company *company);
/* That session is to be played from that recording next. */
void company_accompany(struct company *company, const struct session *session,
		       const struct recording *recording);
/* Lets those read on that are needed further ahead. The session has to wait while this is true. */
bool company_is_behind(struct company *company);
