/* What the rules about a waiting thread share. */
#pragma once

#include "src/rules/suspects.h"

/* Rows for the table of keys: the selectors of any thread's subjects. */
#define VICTIM_KEYS RULE_SELECTOR(vm, SELECT_NAMES), RULE_SELECTOR(cgroup, SELECT_CGROUPS)

static inline struct subject victim_subject(const struct thread *thread)
{
	return (struct subject){ .tid = thread->tid, .instance = (int64_t) thread->serial };
}

/* Whether it has no selector of subjects. */
bool victim_rule_is_general(const struct rule *rule);

/* The finding's thread, which may have exited; NULL once it has been forgotten. */
const struct thread *victim_of(const struct rule_run *run, const struct finding *finding);
/* Whether the thread passes the rule's `vm` and `cgroup`, and its `comm`. */
bool victim_is_placed(const struct rule *rule, const struct view *view,
		      const struct thread *thread);
bool victim_is_named(const struct rule *rule, const struct thread *thread);
/* Whether it is a subject of the run, by all three. */
bool victim_matches(const struct rule_run *run, const struct thread *thread);
/* How much of its waiting in (from, to] counts, under the filter. */
int64_t victim_counted_wait(const struct rule_run *run, const struct thread *thread, int64_t from,
			    int64_t to, struct holder_filter *filter);
/* Adds to the finding's blame the part of (from, to] that is not in it yet. */
void victim_blame(const struct rule_run *run, struct finding *finding, const struct thread *thread,
		  int64_t from, int64_t to);
/* Under a quota that takes a while, so call one of the two at each tick. */
void victim_settle_blame(const struct rule_run *run, struct finding *finding,
			 const struct thread *thread);
/* A blame_rest(). */
void victim_blame_rest(const struct rule_run *run, const struct finding *finding,
		       struct blame *blame);
/* A describe(): names the thread, and gives its stack if that is known. */
void victim_describe(const struct rule_run *run, const struct finding *finding,
		     struct evidence *evidence);
