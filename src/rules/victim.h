/* What the rules about a waiting thread share. */
#ifndef SRC_RULES_VICTIM_H
#define SRC_RULES_VICTIM_H

#include "src/alerts/record.h"
#include "src/session.h"

static inline struct subject victim_subject(const struct thread *thread)
{
	return (struct subject){ .tid = thread->tid, .instance = (int64_t) thread->serial };
}

/* The alert's thread, or NULL if it has exited. */
const struct thread *victim_of(const struct alert_set *set, const struct alert *alert);

/* Whether the thread passes the rule's `vm` and `comm` globs. */
bool victim_matches(const struct alert_set *set, const struct thread *thread);

/* Adds to the alert's blame the part of (from, to] that is not in it yet. */
void victim_blame(const struct alert_set *set, struct alert *alert, const struct thread *thread,
		  int64_t from, int64_t to);

#endif
