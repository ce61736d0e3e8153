/*
 * Where a thread's time went. Each sleep is replaced by its waker's own history over the same time,
 * and so on down the chain, until that ends in something other than waiting for a thread.
 */
#pragma once

#include "providers/join/link.h"

#define WHY_DEPTH_LIMIT 16
/* Distinct causes, and distinct chains. The time of any further ones is unknown. */
#define WHY_CAUSE_LIMIT 8192

enum cause_kind {
	CAUSE_UNKNOWN,
	CAUSE_RUNNING,
	CAUSE_INTERRUPT,
	CAUSE_PREEMPTED,
	CAUSE_THROTTLED,
	CAUSE_TIMER,
	CAUSE_DISK,
	CAUSE_NETWORK,
	CAUSE_DEVICE,
	CAUSE_KIND_COUNT,
};

/* A thread that the subject was waiting on, by way of those before it. */
struct chain_link {
	const struct chain_link *before; /* NULL if the subject waited on it directly */
	const struct thread *thread;
	uint32_t depth; /* from 1 */
	int64_t last_seen;
};

struct cause {
	/* These tell one cause from another. */
	enum cause_kind kind;
	bool asleep;			/* the chain ends in a sleep */
	source_id source;		/* that interrupted the last thread, or woke it; or 0 */
	const struct chain_link *chain; /* its last link; NULL for the subject's own time */
	const struct thread *holder;	/* under CAUSE_PREEMPTED; NULL for the idle task */
	const struct cgroup *cgroup;	/* under CAUSE_THROTTLED: whose quota it is */
	/* Set if the last thread's vCPU was waiting. Those two, `cpu` and times are then the
	 * host's. */
	const struct link *crossed;

	/* Of the chain's last sleep, or NULL. It tells causes apart too if they are `asleep`. */
	const struct kernel_stack *stack;
	int64_t ns;
	/* Its longest stretch, which `cpu` and a `stack` that varies are taken from. */
	int64_t longest, longest_end;
	int32_t cpu; /* ID_UNKNOWN for a sleep */
};

struct why_request {
	const struct thread *thread;
	int64_t from, to;
	bool only_sleeps; /* leave out the time when the thread itself was not asleep */
	size_t work;	  /* the most spans of history to read */
};

/* It points into the host, and so lasts until the next event. */
struct why {
	GPtrArray *causes; /* largest first. They add up to the range, or to the sleeps in it */
	GHashTable *links;
	bool cut_short; /* some time is unknown only because of a limit */
};

/* Where the session is a guest's and is joined, its chains go on into the host. */
void why_explain(struct why *why, const struct member *session, const struct why_request *request);
void why_release(struct why *why);

/* As in answers and records. */
const char *cause_kind_name(enum cause_kind kind);
