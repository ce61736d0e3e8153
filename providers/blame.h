/* Who held a CPU while a thread waited for it, and who does a CPU's switching. */
#ifndef PROVIDERS_BLAME_H
#define PROVIDERS_BLAME_H

#include "providers/provider.h"

#define CULPRIT_LIMIT 32
#define CPU_SET_WORDS 64

enum culprit_kind {
	CULPRIT_UNKNOWN, /* the CPU's running thread was not known */
	CULPRIT_HOST_TASK,
	CULPRIT_OTHER_VM,
	CULPRIT_SAME_VM,
	CULPRIT_IDLE_CPU,
	CULPRIT_KIND_COUNT,
};

struct culprit {
	int32_t tid, pid;
	int32_t vcpu; /* its index, if it is a vCPU and that is known */
	bool is_vcpu;
	enum culprit_kind kind;
	struct comm comm;
	int64_t amount; /* ns held, or switch-ins */
	/*
	 * In a full table a newcomer replaces the lightest entry and takes over its weight, so a
	 * heavy one always gets in and stays. Only `amount`, which is never too high, is shown.
	 */
	int64_t weight;
	int64_t last_seen;
	int32_t last_cpu;
};

/* Valid when zeroed. */
struct blame {
	struct culprit culprits[CULPRIT_LIMIT];
	size_t count;
	uint8_t hints[64]; /* by tid: where that culprit was last found */
	int64_t by_kind[CULPRIT_KIND_COUNT];
	uint64_t cpus[CPU_SET_WORDS]; /* a bit for each CPU involved */
};

/* Adds the holders of the CPU during each of the victim's waits in (from, to]. */
void blame_waits(const struct host *host, const struct thread *victim, int64_t from, int64_t to,
		 struct blame *blame);

/* The same by kind only, which is cheaper. Returns the time waited. */
int64_t blame_waits_by_kind(const struct host *host, const struct thread *victim, int64_t from,
			    int64_t to, int64_t by_kind[CULPRIT_KIND_COUNT]);

/* Adds the threads switched in on the CPU in (from, to], apart from the idle task. */
void blame_switches(const struct host *host, const struct cpu *cpu, int64_t from, int64_t to,
		    struct blame *blame);

/* Sorts the culprits, largest amount first. */
void blame_rank(struct blame *blame);

/* The known kind with the largest amount, or CULPRIT_UNKNOWN if there is none. */
enum culprit_kind blame_cause(const int64_t by_kind[CULPRIT_KIND_COUNT]);

void blame_add_cpu(struct blame *blame, int32_t cpu);
bool blame_has_cpu(const struct blame *blame, int32_t cpu);

/* As in records; NULL for CULPRIT_UNKNOWN. */
const char *culprit_kind_name(enum culprit_kind kind);

#endif
