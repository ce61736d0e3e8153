/* Thefts: a vCPU's waits, each put down to the guest's thread that had that CPU meanwhile. */
#pragma once

#include "providers/join/link.h"

#define ROBBED_LIMIT 32

struct theft {
	const struct link *link;
	const struct thread *vcpu;   /* the host's */
	const struct thread *thread; /* the guest's; NULL for its idle task */
	int32_t host_cpu;	     /* that the vCPU waited for, or ID_UNKNOWN */
	int64_t from, to;	     /* on the host's clock */
	int64_t guest_time;	     /* of some moment in it */
};

/* Who takes thefts, and how many more spans of history may be read to find them. */
struct theft_visitor {
	void (*visit)(void *context, const struct theft *theft);
	void *context;
	int64_t work;
};

/*
 * Visits those on one of a guest's CPUs, or on all for ID_UNKNOWN, in a range of the guest's own
 * time. A wait while that CPU's thread is not known is none. False if no link covers any
 * of the range.
 */
bool thefts_visit_guest(const struct member *guest, int32_t cpu, int64_t from, int64_t to,
			struct theft_visitor *visitor);

/* The threads of a guest that lost most. It outlasts them. Empty when zeroed. */
struct robbed {
	struct robbed_thread {
		uint64_t session, serial;
		int32_t tid, pid;
		struct comm comm;
		int64_t ns;
		int64_t weight; /* as in struct culprit */
	} threads[ROBBED_LIMIT];
	size_t count;
};

/*
 * Adds the thefts from the threads on a vCPU in (from, to] of the host's time. With `only_sure` it
 * stops where later marks could still change them. Returns how far it got, which is less than `to`
 * in that case, once `*work` is used up, and where no link reaches yet.
 */
int64_t robbed_add(struct robbed *robbed, const struct member *host, const struct thread *vcpu,
		   int64_t from, int64_t to, bool only_sure, int64_t *work);
/* Sorts them, largest first. */
void robbed_rank(struct robbed *robbed);
