/*
 * Decides which session is searched for among which guests, and when. Searches take turns, one at a
 * time and with only the work that they are given, so no session can make them cost more.
 */
#pragma once

#include "providers/join/link.h"

enum pairing_news {
	PAIRING_LINKED,
	PAIRING_RELINKED,  /* to the same guest, as after a step of the clock */
	PAIRING_AMBIGUOUS, /* told once for a session, until it is linked */
	PAIRING_UNFIT,	   /* likewise: a guest is named as its own, but it has long not fitted */
};

struct pairing_owner {
	/* The host name that the user has given for that guest's session, or NULL. */
	const char *(*named_session)(void *context, const struct member *host,
				     const struct guest *vm);
	/* `link` is NULL unless it has been linked. */
	void (*tell)(void *context, enum pairing_news news, const struct member *guest,
		     const struct member *host, const struct link *link);
	void *context;
	int64_t search_limit; /* as for search_new() */
};

struct pairing *pairing_new(const struct pairing_owner *owner);
/* Remove its members first. */
void pairing_free(struct pairing *pairing);

/* The member must not move until it has been removed. */
void pairing_add(struct pairing *pairing, struct member *member);
void pairing_remove(struct pairing *pairing, struct member *member);
/* Has every session searched for again soon, as when one has given all that it had. */
void pairing_renew(struct pairing *pairing);
/* Forgets the links too, as when the user has named sessions anew. */
void pairing_reset(struct pairing *pairing);

/* At each of a member's ticks: takes its links up to what both sides have. */
void pairing_follow(struct member *member);
/*
 * Searches for those that are due, until it has taken `*work` down to 0 or a little below. Time
 * passes by `elapsed` ns, or as the sessions' own does if that is faster. False if none was due.
 */
bool pairing_search(struct pairing *pairing, int64_t elapsed, int64_t *work);
/* For sessions that get no more events: finds all that can be found, within `work`. */
void pairing_settle(struct pairing *pairing, int64_t work);
