/* What each thread is doing: running, waiting for a CPU, blocked, forked, exited or unknown. */
#ifndef PROVIDERS_STATUS_H
#define PROVIDERS_STATUS_H

#include "providers/thread.h"

/* Ended waits kept per tick for threads that are not vCPUs. */
#define ENDED_WAIT_LIMIT 4096

struct ended_wait {
	int32_t tid;
	int64_t from, to;
};

struct waits {
	struct thread **open; /* every thread that is waiting, in no order */
	uint32_t open_count, open_capacity;
	/* Waits that ended in this tick and were longer than the thresholds, which rules set. */
	GArray *ended;
	int64_t long_for_thread, long_for_vcpu;
	uint64_t unjudged; /* ended waits beyond the limit */
};

/* A span of `thread.states`, decoded. */
struct status {
	enum thread_state state;
	int32_t cpu;
};

void waits_init(struct waits *waits);
void waits_forget_ended(struct waits *waits);

static inline bool state_is_waiting(enum thread_state state)
{
	return state == THREAD_PREEMPTED || state == THREAD_WOKEN;
}

/*
 * Whether a waiting thread is certainly still waiting. If it is not, the wait counts only once
 * its end has confirmed it.
 */
bool status_wait_is_certain(const struct host *host, const struct thread *thread);

/* From now on the thread's state is unknown. */
void status_forget(struct host *host, struct thread *thread);

/* ns that the thread has spent in `state` up to now, leaving out an uncertain wait. */
int64_t status_total(const struct host *host, const struct thread *thread, enum thread_state state);

struct status status_of(const struct span *span);
struct status status_at(const struct thread *thread, int64_t time);

/* Sets `ns` to the time in each state over (from, to]. The states add up to the whole. */
void status_split(const struct thread *thread, int64_t from, int64_t to,
		  int64_t ns[THREAD_STATE_COUNT]);

#endif
