/* A crew: several threads as one subject, such as those of a container or a process. */
#pragma once

#include "providers/explain/holding.h"
#include "providers/sched/status.h"

struct crew {
	const void *key;
	GHashTable *threads; /* a set */
};

/* A stretch in which some of a crew waited for one CPU, and none of them had it. */
struct holdup {
	const struct thread *thread; /* the first to wait */
	int32_t cpu;
	int64_t from, to;
};

/* What a thread has in common with its crew; NULL leaves it out. */
typedef const void *crew_key(const struct thread *thread, void *context);

/* Whether it may have run or waited since that time. */
static inline bool thread_stirred_since(const struct thread *thread, int64_t time)
{
	return thread->since >= time || thread->state == THREAD_RUNNING ||
	       state_is_waiting(thread->state);
}

/* Such threads as an array of struct crew, to be unreffed. It lasts until the next event. */
GArray *crews_gather(const struct model *model, int64_t since, crew_key *key_of, void *context);

/* Those in (from, to] that are made of waits of at least `shortest` ns, by CPU and time. */
GArray *crew_holdups(const struct sched *sched, GHashTable *threads, int64_t from, int64_t to,
		     int64_t shortest);

/* Adds up each thread's split of (from, to]. Returns how many of them ran. */
int crew_split(const struct sched *sched, GHashTable *threads, int64_t from, int64_t to,
	       struct time_split *split);
/* How many changes of state they have in (from, to]; it stops counting at `limit`. */
size_t crew_count_spans(GHashTable *threads, int64_t from, int64_t to, size_t limit);
/* The thread that waited longest in (from, to]. */
const struct thread *crew_worst(const struct sched *sched, GHashTable *threads, int64_t from,
				int64_t to);

/* ns of (from, to] in which another cgroup or a quota held up at least one of a cgroup's crew. */
int64_t crew_delay(const struct sched *sched, GHashTable *threads, int64_t from, int64_t to,
		   struct holder_filter *filter);
