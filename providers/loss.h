/* When events went missing, and how many. */
#ifndef PROVIDERS_LOSS_H
#define PROVIDERS_LOSS_H

#include "providers/provider.h"

#define LOSS_CAUSE_COUNT (LOSS_STALL + 1)

struct loss_log {
	int64_t until; /* the latest end of any loss; 0 if there has been none */
	int64_t last_begin;
	struct series ends; /* `until` as it stood at each loss's beginning */
};

/* Totals of what readers reported. Subtract two to get those of a period. */
struct loss_totals {
	uint64_t events, packets;
	uint64_t reports[LOSS_CAUSE_COUNT];
};

struct losses {
	struct loss_log kernel; /* on any CPU */
	struct loss_log user_space;
	struct loss_totals totals;
	int64_t reported_until; /* the end of the last loss that a reader reported */
	uint64_t mismatches;	/* losses that only showed as a switch from the wrong thread */
	int64_t stopped_at;	/* when tracing was last seen to stop */
};

/* Notes that events may be missing in [from, until] on `cpu`, or on every CPU if NULL. */
void losses_record(struct host *host, struct cpu *cpu, bool user_space, int64_t from,
		   int64_t until);
void losses_count(struct losses *losses, const struct event *loss);
void losses_release(struct host *host);

/* Whether tracing was stopped and no event has come since. */
bool losses_stopped(const struct host *host);

/* Whether a loss touches [from, to]. */
bool loss_log_overlaps(const struct loss_log *log, int64_t from, int64_t to);

static inline bool loss_log_covers(const struct loss_log *log, int64_t now)
{
	return now < log->until;
}

#endif
