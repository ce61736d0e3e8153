/* Findings: the subjects that are in breach of a rule, or lately were. */
#pragma once

#include "providers/explain/blame.h"

/* Of one rule in one session. More are counted and not raised. */
#define FINDING_LIMIT 4096

/* What a finding is about. All zero for the session, or the source, as a whole. */
struct subject {
	int32_t tid;
	uint32_t level;	  /* of a call */
	int64_t instance; /* a thread's serial, or the time when a call began */
};

struct finding {
	struct subject subject;
	int64_t since; /* when the trouble began; its rule may move that back until it fires */
	int64_t until; /* when the trouble was last there, if its rule knows that exactly; or 0 */
	double value, peak, threshold;
	bool breached; /* at this evaluation */
	/* Of a value that is taken over a second: the ticks that were in breach by themselves. */
	struct {
		int64_t first, last; /* when they ended; 0 for any other kind of value */
		int64_t total;	     /* ns */
	} disturbed;
	struct blame blame;
	int64_t blamed_until;
	GArray *unblamed;      /* what victim_blame() has put off, or NULL */
	struct robbed *robbed; /* inside.c's: the guest's threads, or NULL */
	int64_t robbed_until;
	void *own; /* its rule's, freed with g_free() */

	/* The life cycle's. A rule reads only `firing`. */
	bool firing;
	struct alert *alert;
	GList link;
};

struct findings {
	GQueue open; /* oldest first */
	GHashTable *by_subject;
	uint64_t refused; /* at the limit */
};

void findings_init(struct findings *findings);
/* Remove them all first. */
void findings_release(struct findings *findings);

struct finding *findings_find(const struct findings *findings, struct subject subject);
/* NULL at the limit. */
struct finding *findings_add(struct findings *findings, struct subject subject);
void findings_remove(struct findings *findings, struct finding *finding);

static inline bool finding_is_firing(const struct finding *finding)
{
	return finding && finding->firing;
}
