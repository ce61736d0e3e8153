/* The threads of a host, by tid, and their names. */
#ifndef PROVIDERS_THREAD_H
#define PROVIDERS_THREAD_H

#include "providers/comm.h"
#include "providers/provider.h"

#include <glib.h>

#define TID_LIMIT (1 << 22) /* the kernel's PID_MAX_LIMIT */
#define THREAD_LIMIT 262144
#define THREAD_LEAF_SIZE 256

enum thread_state {
	THREAD_UNKNOWN,
	THREAD_RUNNING,
	THREAD_PREEMPTED, /* waiting for a CPU since it was taken off one */
	THREAD_WOKEN,	  /* waiting for a CPU since a wake-up */
	THREAD_BLOCKED,
	THREAD_FORKED,
	THREAD_EXITED,
	THREAD_STATE_COUNT,
};

/* A reused tid keeps its struct and its history, and gets a new `serial`. */
struct thread {
	int32_t tid;
	enum thread_state state;
	int64_t since;	     /* when it entered `state` */
	int32_t cpu;	     /* where it runs, waits or last ran */
	uint32_t wait_index; /* in waits.open, while it waits */
	struct vcpu *vcpu;   /* NULL unless it is one */
	struct comm comm;
	int32_t last_run_cpu;
	bool exiting;
	bool free_is_stale; /* the next sched_process_free is the tid's previous owner's */
	uint64_t slices;
	struct series states;
	int64_t spent[THREAD_STATE_COUNT]; /* ns in each state, up to `since` */
	int64_t moved_at;		   /* when it last ran on another CPU than before */
	int32_t pid;
	uint64_t serial;	 /* no other thread of this host has it */
	struct series old_comms; /* at each rename, the name before it */
	struct callstack *stack; /* NULL if none is known */
	GList exit_link;	 /* in thread_table.exited if `data` is set */
};

struct thread_leaf {
	struct thread *threads[THREAD_LEAF_SIZE];
	size_t count;
};

struct thread_table {
	struct thread_leaf **leaves; /* TID_LIMIT / THREAD_LEAF_SIZE of them, made on first use */
	size_t count, limit;
	uint64_t serials;
	uint64_t evicted; /* live threads forgotten at the limit */
	GQueue exited;	  /* oldest first; kept until their exit leaves the window */
};

static inline struct thread *thread_table_find(const struct thread_table *table, int32_t tid)
{
	const struct thread_leaf *leaf = tid >= 0 && tid < TID_LIMIT && table->leaves
						 ? table->leaves[(uint32_t) tid / THREAD_LEAF_SIZE]
						 : NULL;

	return leaf ? leaf->threads[(uint32_t) tid % THREAD_LEAF_SIZE] : NULL;
}

struct thread *thread_table_add(struct host *host, int32_t tid);

/* Finds or adds the thread, with `tid` below TID_LIMIT. The idle task is NULL. */
static inline struct thread *thread_table_get(struct host *host, const struct thread_table *table,
					      int32_t tid)
{
	struct thread *thread = thread_table_find(table, tid);

	return thread || tid == 0 ? thread : thread_table_add(host, tid);
}

/* The thread with the next higher tid; pass 0 for the first. NULL after the last. */
struct thread *thread_table_after(const struct thread_table *table, int32_t tid);

/* Makes room in a table that is over its limit. Call it between events. */
void thread_table_evict(struct host *host);
void thread_table_forget_exited(struct host *host);
void thread_table_release(struct host *host);

/* Queues a thread that has just exited, to be forgotten in its turn. */
void thread_retire(struct host *host, struct thread *thread);

/* Gives a retired thread's tid to a new thread. */
void thread_renew(struct host *host, struct thread *thread);

void thread_rename(struct host *host, struct thread *thread, const struct comm *comm);
struct comm thread_comm_at(const struct thread *thread, int64_t time);

#endif
