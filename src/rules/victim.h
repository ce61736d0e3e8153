/* What the rules about a waiting thread share. */
#pragma once

#include "src/rules/rule.h"

struct victim_rule {
	struct rule rule;
	char *vm, *comm;
};

static inline struct subject victim_subject(const struct thread *thread)
{
	return (struct subject){ .tid = thread->tid, .instance = (int64_t) thread->serial };
}

/* Whether it has neither `vm` nor `comm`. */
bool victim_rule_is_general(const struct rule *rule);

/* The finding's thread, which may have exited; NULL once it has been forgotten. */
const struct thread *victim_of(const struct rule_run *run, const struct finding *finding);
/* Whether the thread passes the rule's `vm` glob; and whether it passes `comm` too. */
bool victim_is_in_vm(const struct rule_run *run, const struct thread *thread);
bool victim_matches(const struct rule_run *run, const struct thread *thread);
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
