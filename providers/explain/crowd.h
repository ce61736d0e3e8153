/*
 * An index of who has held a CPU in a range, so that blame does not cost the waiters times the
 * switches. indexing.h says when there is one.
 */
#pragma once

#include "providers/sched/running.h"

/* A range with no more tenures than this is best walked. */
#define CROWD_SHORT_WALK 32
#define CROWD_CLASS_COUNT 5
#define CROWD_UNCOUNTED (-1)
/* Up to this many holders, crowd_pick() leaves none out. */
#define CROWD_PICK_LIMIT 32

/* The class that a holder's time is in: for a waiter of the holder's own group, and for others. */
struct crowd_role {
	const void *group; /* may be NULL */
	int as_kin, as_stranger;
};

/* The first member of a struct of the caller's. Equal lenses give the same roles. */
struct crowd_lens {
	struct crowd_role (*role_of)(const struct crowd_lens *lens, struct tenure tenure,
				     int64_t time);
	const void *key;
	/*
	 * May be NULL, or give NULL. The threads of a team are one holder in each class, so that
	 * many small ones can lead together. With it roles have no group, and in a stay the thread
	 * only waited.
	 */
	const void *(*team_of)(const struct thread *thread);
};

/* A range in which a thread only waited for the CPU or had it. Its own time is left out. */
struct stay {
	const struct thread *thread;
	const void *group; /* may be NULL */
	int64_t from, to;
};

struct crowd_share {
	const struct thread *thread; /* NULL for the idle task. One stands for its team */
	int class;
	int64_t ns, last_seen;
};

/* Of (from, to]. It refers to threads, so it is good only until the next event. */
struct crowd *crowd_new(const struct model *model, const struct cpu *cpu,
			const struct crowd_lens *lens, int64_t from, int64_t to);
/* Takes NULL too. */
void crowd_free(struct crowd *crowd);

/* Whether the stay is more than a short walk. */
bool crowd_saves_work(const struct crowd *crowd, const struct stay *stay);

/* Adds the stay's ns to each class, exactly. Returns how many that is. */
int64_t crowd_split(const struct crowd *crowd, const struct stay *stay,
		    int64_t ns[CROWD_CLASS_COUNT]);
/*
 * Lists holders, each with all its ns in the stay, and returns how many. Of too many it takes those
 * with the most in the whole index, the last of each class, and some from within a short stay.
 */
size_t crowd_pick(const struct crowd *crowd, const struct stay *stay,
		  struct crowd_share shares[CROWD_PICK_LIMIT]);

/* Notes that the stay's strangers have kept it waiting. */
void crowd_bill(struct crowd *crowd, const struct stay *stay);
/* Calls `pay` for each holder, with all that it has been billed. Call it once. */
void crowd_collect(struct crowd *crowd, void (*pay)(void *context, const struct crowd_share *share),
		   void *context);
