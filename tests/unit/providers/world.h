/*
 * Made-up hypervisors and guests whose schedules are random, and whose clocks are known. Each vCPU
 * has a CPU of its own, which a hog takes at times. True time is the hosts' own.
 */
#pragma once

#include "providers/join/pairing.h"
#include "tests/unit/providers/script.h"

#define WORLD_START (1000000 * NS_PER_S)
#define WORLD_VCPU_LIMIT 4
#define WORLD_THREADS 4 /* on each of a guest's CPUs, the idle task included */

/* Means, in ns. */
struct world_style {
	double run, off, guest_gap;
	double regularity; /* from 0 for lengths that are wholly random, to 1 for constant ones */
	double preempted;  /* the share of the times off a CPU that are waits, and not sleeps */
};

struct world_clock {
	int64_t ahead; /* ns, at the start */
	double ppm[2]; /* until halfway, and after */
	int64_t step;  /* halfway: forwards, or if negative, so long a pause of the guest */
};

/* A wait of a vCPU, in true time. */
struct world_wait {
	int64_t from, to;
	int32_t cpu, tid; /* the guest's */
};

/* What one guest does from `from` to `to`, as both sides trace it. */
struct world_life {
	int64_t from, to;
	int32_t vcpu_count;
	struct world_clock clock;
	GArray *moves[WORLD_VCPU_LIMIT]; /* struct world_move: of each vCPU */
	GArray *switches;		 /* struct event, on its own clock */
	GArray *waits;
};

/* A session that is being fed. */
struct world_session {
	struct host *host;
	struct member member;
	char name[16];
	GArray *events;
	guint fed;
	int64_t delay; /* of its events, which may be negative */
	int32_t cpu_count;
	const struct world_life *life; /* that it traces, if it is a guest's */
};

struct world {
	GRand *random;
	struct pairing *pairing;
	GPtrArray *lives, *sessions;
	GHashTable *names; /* a session's host name by a guest's pid, as a user would give them */
	int64_t now;
	unsigned news[PAIRING_UNFIT + 1];
};

/* `world` must not move. */
void world_open(struct world *world, uint32_t seed);
void world_close(struct world *world);

/* From and to are in ns from the start. The same `seed` gives the same schedule. */
struct world_life *world_add_life(struct world *world, uint32_t seed, int32_t vcpu_count,
				  const struct world_style *style, struct world_clock clock,
				  int64_t from, int64_t to);
struct world_session *world_add_host(struct world *world, const char *name);
/* Has the host run the life's part in (from, to] as process `pid`. */
void world_place(struct world_session *host, const struct world_life *life, int32_t pid,
		 int64_t from, int64_t to);
struct world_session *world_add_guest(struct world *world, const char *name,
				      const struct world_life *life);

/* Feeds every session another tick of true time, and lets the searches go on as they do live. */
void world_tick(struct world *world);
void world_run(struct world *world, int64_t until);

/* What has to be added to the guest's time at a true time. */
int64_t world_offset(const struct world_life *life, int64_t time);
/* The one link that holds for that process of the host at some time in a range, or NULL. */
const struct link *world_link(const struct world_session *host, int32_t pid, int64_t from,
			      int64_t to);
