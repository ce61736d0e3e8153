/* Who held a CPU while a thread waited for it, and who does a CPU's switching. */
#pragma once

#include "providers/explain/holding.h"
#include "providers/model/interrupt_source.h"
#include "providers/sched/sched.h"

#define CULPRIT_LIMIT 32

/* A thread as it was when it was last charged. It outlasts the thread, and holds references. */
struct culprit {
	thread_ref ref; /* with `serial`, which one; both are 0 for the idle task */
	uint64_t serial;
	uint64_t key; /* its serial, unless it stands for all the threads of its cgroup */
	int64_t lead; /* then its own amount, less those of the others */
	int32_t tid, pid;
	struct comm comm;
	bool is_vcpu;
	int32_t vcpu;	     /* its index, if it is a vCPU and that is known */
	struct guest *guest; /* of a vCPU, or of a thread in the victim's process; or NULL */
	struct program *program;
	struct cgroup *cgroup;
	biased_priority priority;
	enum culprit_kind kind;
	int64_t amount; /* ns held, or switch-ins */
	/*
	 * In a full table a newcomer replaces the lightest entry and takes over its weight, so a
	 * heavy one always gets in and stays. Only `amount`, which is never too high, is shown.
	 */
	int64_t weight;
	source_id softirq;    /* that a ksoftirqd mostly ran; see interrupted_blame_waits() */
	int64_t softirq_lead; /* its ns, less those of the others */
	int64_t last_seen;
	int32_t last_cpu;
};

/* Empty when zeroed. */
struct cpu_set {
	uint64_t words[CPU_LIMIT / 64];
};

/* The part of the waiting that quotas caused. It counts as CULPRIT_IDLE_CPU, whoever ran. */
struct throttled {
	int64_t amount;
	struct cgroup *by; /* a reference to the one that caused most of it, or NULL */
	int64_t lead;	   /* its amount, less those of the others */
};

/* Valid when zeroed, and to be released. */
struct blame {
	bool by_cgroup; /* each culprit stands for a container, a unit or a cgroup, and is its worst
			 */
	struct culprit culprits[CULPRIT_LIMIT];
	size_t count;
	uint8_t hints[64]; /* by key: where that culprit was last found */
	int64_t by_kind[CULPRIT_KIND_COUNT];
	struct throttled throttled;
	struct cpu_set cpus; /* those involved */
};

void blame_release(struct blame *blame);
/* Makes `copy`, which is to be released too. */
void blame_copy(struct blame *copy, const struct blame *blame);

/*
 * Adds the holders of the CPU during each of the victim's waits in (from, to], to a blame that is
 * not by cgroup. A filter may be NULL.
 */
void blame_waits(const struct sched *sched, const struct thread *victim, int64_t from, int64_t to,
		 struct holder_filter *filter, struct blame *blame);
/* The same by kind only, which is cheaper. Returns the time that counts. */
int64_t blame_waits_by_kind(const struct sched *sched, const struct thread *victim, int64_t from,
			    int64_t to, struct holder_filter *filter,
			    int64_t by_kind[CULPRIT_KIND_COUNT]);

/* The first member of a struct of the caller's. A part may come twice: with its CPU, and its
 * holder. */
struct biller {
	void (*bill)(struct biller *biller, const struct holding *holding);
};

/* The same with no filter, and each part goes to the biller: at once, or at the next call below. */
int64_t blame_bill_waits(const struct sched *sched, const struct thread *victim, int64_t from,
			 int64_t to, struct biller *biller, int64_t by_kind[CULPRIT_KIND_COUNT]);
/* Once a tick, after the last of those. */
void blame_finish_billing(const struct model *model, struct biller *biller);

/* Adds the holders during each of the crew's holdups in (from, to]. See crew.h. */
void blame_crew(const struct sched *sched, GHashTable *threads, int64_t from, int64_t to,
		struct holder_filter *filter, struct blame *blame);
/* Adds the threads switched in on the CPU in (from, to], apart from the idle task. */
void blame_switches(const struct model *model, const struct cpu *cpu, int64_t from, int64_t to,
		    struct blame *blame);

/* Walks the culprits, largest amount first, from NULL and until NULL. Each step looks at all. */
const struct culprit *blame_next(const struct blame *blame, const struct culprit *before);
/* The known kind with the largest amount, or CULPRIT_UNKNOWN if there is none. */
enum culprit_kind blame_cause(const struct blame *blame);
/* As in records; NULL for CULPRIT_UNKNOWN. */
const char *culprit_kind_name(enum culprit_kind kind);

static inline void cpu_set_add(struct cpu_set *set, int32_t cpu)
{
	set->words[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

/* The lowest CPU above `before`, which is ID_UNKNOWN at first; ID_UNKNOWN if there is none. */
int32_t cpu_set_next(const struct cpu_set *set, int32_t before);
