/* When events went missing. */
#pragma once

#include "providers/sched/sched.h"

/* Notes that events may be missing in [from, until] on `cpu`, or on every CPU if NULL. */
void losses_record(struct sched *sched, struct cpu *cpu, bool user_space, int64_t from,
		   int64_t until);
void losses_count(struct losses *losses, const struct event *loss);

/* Whether tracing was stopped and no event has come since. */
bool losses_stopped(const struct sched *sched);
/* Whether a loss touches [from, to]. */
bool loss_log_overlaps(const struct loss_log *log, int64_t from, int64_t to);

static inline bool loss_log_covers(const struct loss_log *log, int64_t now)
{
	return now < log->until;
}
