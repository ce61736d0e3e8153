/* Causes, kernel stacks, interrupts and churn as evidence. Each keeps its texts in `texts`. */
#pragma once

#include "src/rules/evidence.h"

/* The work that a rule may spend on one record's causes, and how many it keeps. */
#define RULE_WHY_WORK 65536
#define RECORD_CAUSE_LIMIT 5

/*
 * Answers the request with at most `limit` struct named_cause, largest first. The last of a list
 * that had to be cut is unknown, and has the time of the rest. Sets `*cut_short`, unless that is
 * NULL, if any limit was met. Unref the array.
 */
GArray *name_causes(GStringChunk *texts, const struct view *view, const struct why_request *request,
		    size_t limit, bool *cut_short);

/* Appends its struct named_frame, outermost first and without the tracer's own. */
void name_kernel_stack(GStringChunk *texts, const struct view *view,
		       const struct kernel_stack *stack, GArray *frames);

/* Ranks the tally too. */
void name_interrupts(GStringChunk *texts, const struct view *view, struct interrupt_tally *tally,
		     struct named_interrupts *named);
void name_churn(GStringChunk *texts, const struct view *view, const struct cpu *cpu,
		struct named_churn *named);
