/* What a vCPU's steal did inside its guest, where that guest's own session is joined. */
#pragma once

#include "src/rules/rule.h"

/*
 * For each open finding at each tick. An alert may outlast the history, so the thefts are added up
 * as soon as they are sure. Nothing here waits for the guest, or has a part in any verdict.
 */
void inside_follow(const struct rule_run *run, struct finding *finding);

/* These two return NULL if nothing is known, or else are for g_free(). The texts go to `texts`. */

/* From the start of a finding's trouble until now. */
struct named_inside *inside_of_finding(GStringChunk *texts, const struct rule_run *run,
				       const struct finding *finding);
/* For a vCPU in (from, to]. It takes from `*work`, and is not known if that is too little. */
struct named_inside *inside_of_range(GStringChunk *texts, const struct view *view,
				     const struct thread *vcpu, int64_t from, int64_t to,
				     int64_t *work);
