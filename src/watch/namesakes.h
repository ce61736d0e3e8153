/*
 * A relay's entries of one host name and session name. They may come from several boots: of one
 * machine, whose last session lingers, or of several. Each boot gets an attachment of its own.
 */
#pragma once

#include "src/watch/attachment.h"

#define NAMESAKE_LIMIT 256

struct namesakes {
	char host[HOST_NAME_SIZE], name[SESSION_NAME_SIZE];
	GArray *listed; /* struct relay_session: the last listing, newest first; the owner fills it
			 */
	GArray *strays; /* struct stray: listed, and not yet with their own attachment */
	GPtrArray *attachments; /* the owner adds and removes them; at most NAMESAKE_LIMIT */
};

struct namesakes *namesakes_new(const struct relay_session *entry);
/* Ends their sessions too. */
void namesakes_free(struct namesakes *self);

/* A listed entry that needs a new attachment, or NULL. `*boot` is NULL if that is not known. */
const struct relay_session *namesakes_find_orphan(const struct namesakes *self,
						  const struct boot_id **boot);
/* Gives each attachment its share of `listed`. `elapsed` is as for attachment_listed(). */
void namesakes_share(struct namesakes *self, int64_t elapsed);
/* Ends the sessions of boots that have been succeeded, and lets newcomers begin theirs. */
void namesakes_settle(const struct namesakes *self, int64_t now);
/* Whether any of them is analysed, or about to be. */
bool namesakes_have_session(const struct namesakes *self);
