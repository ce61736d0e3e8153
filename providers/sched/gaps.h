/* Gaps in a trace, announced or not, as losses for the machine. */
#pragma once

#include "providers/sched/sched.h"

/* Takes an event of DOMAIN_NONE. `cpu` is the one that it names, or NULL. */
void gaps_take_mark(struct sched *sched, struct cpu *cpu, const struct event *event);
/* Moves time on to the next tick, and notices what has fallen silent by then. */
void gaps_reach_tick(struct sched *sched);
/* Everything is unknown from now until then. */
void gaps_lose_all(struct sched *sched, int64_t until);
