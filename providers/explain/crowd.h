/*
 * Who held a CPU in this tick, where many wait for it and it switches often. That is added up once,
 * so that blame does not cost the waiters times the switches. It lasts until the tick ends.
 */
#pragma once

#include "providers/provider.h"

#define CROWD_WAITERS 16
#define CROWD_SWITCHES 32

struct crowd_holder {
	const struct thread *thread;
	bool is_vcpu;
	int64_t ns, last_seen;
};

/* The holders of one process, or of all. */
struct crowd_part {
	int64_t vcpu_ns, other_ns;
	int64_t riders; /* for steal.c: its vCPUs whose steal the holders have yet to be charged
			   with */
};

struct crowd {
	struct cpu *cpu;
	int64_t from, to;
	GArray *holders; /* struct crowd_holder, longest first */
	int64_t idle_ns, idle_seen;
	struct crowd_part all;
	GHashTable *by_pid; /* struct crowd_part */
};

/* Its state is the struct sched. It sets each CPU's `crowd`. */
extern const struct provider crowd_provider;

/*
 * The crowd that a guest's vCPU was in throughout, running or waiting, if its tick is the end of
 * (from, to]; or NULL. Then its waits in that tick are added to `by_kind`.
 */
struct crowd *crowd_ride(const struct sched *sched, const struct thread *victim, int64_t from,
			 int64_t to, int64_t by_kind[CULPRIT_KIND_COUNT]);

/* Finds or adds it. */
struct crowd_part *crowd_part_of(struct crowd *crowd, int32_t pid);
