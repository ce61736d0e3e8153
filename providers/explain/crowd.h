/*
 * An index of who has lately held a CPU, so that blame does not cost the waiters times the
 * switches. One is made once walking the same tenures has cost several times as much, and lasts
 * until the tick ends. Between ticks there are none, but within crowds_walk().
 */
#pragma once

#include "providers/provider.h"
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

/* The first member of a struct of the caller's. Lenses with the same members give the same roles.
 */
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
	const struct thread
		*thread; /* NULL for the idle task; of a team, any that had most of it */
	int class;
	int64_t ns, last_seen;
};

/* Its state is the struct model. */
extern const struct provider crowd_provider;

/*
 * For a question about many waiters, between ticks. Calls `visit` for each part of (from, to] in
 * turn, and lets that have indexes as a tick does. Its walks have to keep within the part.
 */
void crowds_walk(struct model *model, int64_t from, int64_t to,
		 void (*visit)(void *context, int64_t from, int64_t to), void *context);

/* Call it after walking that many of the CPU's tenures from `from` on. */
void crowd_note_walk(struct model *model, struct cpu *cpu, const struct crowd_lens *lens,
		     int64_t from, size_t tenures);
/* One that reaches back to `from`, or NULL. `cpu` may be NULL. */
struct crowd *crowd_find(const struct cpu *cpu, const struct crowd_lens *lens, int64_t from);
/* Whether the stay is more than a short walk. */
bool crowd_saves_work(const struct crowd *crowd, const struct stay *stay);

/* Adds the stay's ns to each class, exactly. Returns how many that is. */
int64_t crowd_split(const struct crowd *crowd, const struct stay *stay,
		    int64_t ns[CROWD_CLASS_COUNT]);
/*
 * Lists holders, each with all its ns in the stay, and returns how many. Of too many it takes those
 * with the most in the whole index, the last of each class, and some from within a
 * short stay.
 */
size_t crowd_pick(const struct crowd *crowd, const struct stay *stay,
		  struct crowd_share shares[CROWD_PICK_LIMIT]);

/* Notes that the stay's strangers have kept it waiting. */
void crowd_bill(struct crowd *crowd, const struct stay *stay);
/* Calls `pay` for each holder of the CPU, with all that it has been billed. Call it once a tick. */
void crowd_collect(const struct cpu *cpu,
		   void (*pay)(void *context, const struct crowd_share *share), void *context);
