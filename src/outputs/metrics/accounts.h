/* What the ledger holds, and its limits. */
#pragma once

#include "src/rules/view.h"

/* How long the accounts of a guest, a container or a session outlast it. */
#define LEDGER_GRACE_S 300
/* What the series of guests and vCPUs may take of the page. Further ones are summed. */
#define LEDGER_GUEST_BYTES ((size_t) 128 << 20)
/* While a session has this many accounts of guests that are gone, so are those that live less. */
#define LEDGER_DEPARTED_LIMIT 1024
#define LEDGER_SHORT_LIFE_NS (10 * NS_PER_S)
#define LEDGER_SUMMED_VM "(others)"
/* Accounts of containers, present and past, and of sessions that are gone. */
#define LEDGER_CONTAINER_LIMIT 16384
#define LEDGER_SESSION_LIMIT 4096

enum eviction {
	EVICTED_THREADS,
	EVICTED_STACKS,
	EVICTED_PROCESSES,
	REFUSED_VCPUS,
	REFUSED_EVENTS,
	REFUSED_FRAMES,
	REFUSED_CGROUPS,
	EVICTION_COUNT,
};

enum account_level {
	OF_SESSION,
	OF_GUEST,
	OF_VCPU,
	OF_CONTAINER, /* beside the guests */
	ACCOUNT_LEVEL_COUNT,
};

/* How the account of a session or a guest begins. */
struct account {
	GTree *parts; /* a session's guests or a guest's vCPUs, by labels */
	double seen_at;
};

/* Times are in ns. */
struct vcpu_account {
	int64_t steal;
	int64_t modes[VCPU_MODE_COUNT];
	unsigned holders; /* the vCPUs, present or departed, whose figures are in it */
};

struct guest_account {
	struct account base;
	int64_t steal_by_kind[CULPRIT_KIND_COUNT];
	int64_t caused;
	int64_t interrupts[INTERRUPT_KIND_COUNT];
	bool sees_interrupts;
	int64_t waits[WAIT_BUCKET_COUNT], waits_ns;
	struct exit_counts exits;
};

struct container_account {
	struct account base; /* with no parts */
	struct workload_time spent;
};

struct cpu_account {
	int64_t switches, busy;
};

struct session_counts {
	int64_t events, lost_events, lost_packets;
	int64_t evictions[EVICTION_COUNT];
};

struct session_account {
	struct account base;
	GTree *containers; /* by labels */
	GArray *cpus;	   /* struct cpu_account, by id */
	struct session_counts counts;
	int64_t history_ns, history_bytes; /* when it was last seen */
};

struct ledger {
	GTree *sessions;   /* struct session_account, by labels */
	GHashTable *marks; /* how much of each running session has been taken */
	size_t guest_bytes, container_count;
	uint64_t refused; /* those that lost a series of their own to the limits */
};

/* Accounts by their labels, which it owns. */
GTree *accounts_new(GDestroyNotify free_each);
/* For one that has parts, and holds nothing else. */
void account_free(gpointer data);

/* The `host` and `session` labels, for g_free(). Either name may be NULL. */
char *account_labels_of(const struct view *view);

/* Adds what `total` has gained over `*taken`. A total that was corrected downwards has none. */
static inline void take_gain(int64_t *account, int64_t *taken, int64_t total)
{
	if (total <= *taken)
		return;
	/* Unsigned, because a damaged trace can claim any count. */
	*account = (int64_t) ((uint64_t) *account + (uint64_t) (total - *taken));
	*taken = total;
}
