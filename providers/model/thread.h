/*
 * The threads of a host. Each life of a tid is a thread of its own, which is kept for as long as
 * the history window can mention it.
 */
#pragma once

#include "providers/comm.h"
#include "providers/history.h"
#include "providers/model/program.h"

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

/* Whether the switches from a thread are in the trace, going by the last time it left a CPU. */
enum departures {
	DEPARTURES_UNTRIED,
	DEPARTURES_SEEN,
	DEPARTURES_MISSING,
};

/* How history mentions a thread: small, never 0, and reused only once that thread is forgotten. */
typedef uint32_t thread_ref;

/* What a switch touches comes first, in as few cache lines as may be. */
struct thread {
	int32_t tid, pid;
	thread_ref ref;

	/* The scheduler's machine writes these. Others read them through sched/status.h. */
	enum thread_state state;
	struct comm traced_comm; /* the last that an event gave, untrimmed */
	int64_t since;		 /* when it entered `state` */
	int32_t cpu;		 /* where it runs, waits or last ran */
	int32_t last_run_cpu;
	enum departures departures;
	enum switch_reason last_reason;
	biased_priority priority; /* as last seen */
	bool listed;		  /* in sched.waits */
	bool exiting;
	bool free_is_stale; /* the next sched_process_free is its predecessor's */
	bool followed;	    /* a subscriber has set this, to hear of each change of state */
	bool is_handler;    /* of an IRQ, by its name: irq/N-NAME */
	/* Of a sched_waking in its last run, until it is woken in earnest; or 0. */
	int64_t waking_at;
	uint64_t slices;
	int64_t spent[THREAD_STATE_COUNT]; /* ns in each state, up to `since` */
	struct series states;
	int64_t last_waker_at; /* the time of the last entry of `wakers` */
	struct series wakers;  /* sleeps.c's: an entry at each waking, and at its fork */
	int64_t moved_at;      /* when it last ran on another CPU than before */

	uint64_t serial; /* no other thread of this host has it */
	int64_t born;	 /* or first seen */
	struct comm comm;
	int64_t renamed_at;		/* when it got that name */
	struct series old_comms;	/* at each rename, the name before it */
	struct thread *earlier, *later; /* the other lives of its tid */
	GList exit_link;		/* in threads.exited if `data` is set */

	/* Its part in a guest, which outlasts its exit. See guest.h. */
	int64_t vcpu_until;  /* 0 if it never was a vCPU; INT64_MAX while it is one */
	int32_t vcpu_index;  /* ID_UNKNOWN if nothing tells */
	struct guest *guest; /* NULL unless it is or was a vCPU of a known process */

	/* What the inventory says, as references; or NULL. See thread_cgroup(). */
	struct program *program;
	struct cgroup *cgroup;

	/* What providers keep for it, or NULL. Each is its provider's alone. */
	struct vcpu *vcpu;
	struct callstack *stack;
	struct thread_sleeps *sleeps;
	int64_t tallied_until; /* by explain/workload.c */
};

struct thread_leaf {
	struct thread *threads[THREAD_LEAF_SIZE]; /* the newest life of each tid */
	size_t count;
};

struct threads {
	struct history *history;
	struct thread_leaf **leaves; /* TID_LIMIT / THREAD_LEAF_SIZE of them */
	GPtrArray *by_ref;	     /* all of them, with NULL at each ref that is free */
	GArray *free_refs;
	size_t count, limit;
	uint64_t serials;
	uint64_t evicted; /* live threads forgotten at the limit */
	GQueue exited;	  /* oldest first */
};

void threads_init(struct threads *threads, struct history *history);
/* Remove every thread first. */
void threads_release(struct threads *threads);

/* The newest life of a tid, or NULL. */
static inline struct thread *threads_find(const struct threads *threads, int32_t tid)
{
	const uint32_t index = (uint32_t) tid / THREAD_LEAF_SIZE;

	if (SELDOM(index >= TID_LIMIT / THREAD_LEAF_SIZE) || SELDOM(!threads->leaves[index]))
		return NULL;
	return threads->leaves[index]->threads[(uint32_t) tid % THREAD_LEAF_SIZE];
}

/* The life that the tid had at `time`, or else its first. NULL if it has had none. */
const struct thread *threads_find_at(const struct threads *threads, int32_t tid, int64_t time);

/* The life of the tid that has that serial, or NULL if it has been forgotten. */
const struct thread *threads_find_life(const struct threads *threads, int32_t tid, uint64_t serial);

/* The thread that `ref` stood for at `time`, or NULL if it has been forgotten. */
static inline const struct thread *threads_deref(const struct threads *threads, thread_ref ref,
						 int64_t time)
{
	const struct thread *thread = threads->by_ref->pdata[ref];

	return thread && thread->born <= time ? thread : NULL;
}

/* Walks all of them in no order, from NULL and until NULL. */
struct thread *threads_next(const struct threads *threads, const struct thread *before);

/* Begins a life of `tid`, which is from 1 to below TID_LIMIT. Retire the one before it first. */
struct thread *threads_add(struct threads *threads, int32_t tid, int64_t now);
/* Queues a thread that has just exited, to be removed in its turn. */
void threads_retire(struct threads *threads, struct thread *thread, int64_t now);
void threads_remove(struct threads *threads, struct thread *thread);
/* Those to remove at the limit: the exited, then the ones idle for longest. Unref the array. */
GPtrArray *threads_list_idlest(const struct threads *threads);

void threads_rename(struct threads *threads, struct thread *thread, const struct comm *comm,
		    int64_t now);
struct comm thread_comm_at(const struct thread *thread, int64_t time);

/* Where it was last known to be: by its own facts, or else its process's. It has a path. */
static inline const struct cgroup *thread_cgroup(const struct thread *thread)
{
	if (thread->cgroup && thread->cgroup->path)
		return thread->cgroup;
	return thread->program && thread->program->cgroup && thread->program->cgroup->path
		       ? thread->program->cgroup
		       : NULL;
}
