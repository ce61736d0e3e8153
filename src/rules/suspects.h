/* A rule's `cause` and `culprit`: whose time on a CPU counts against it. */
#pragma once

#include "src/rules/rule.h"

/* Rows for the table of keys of a rule that blames. */
#define SUSPECT_KEYS RULE_SELECTOR(cause, SELECT_NAMES), RULE_SELECTOR(culprit, SELECT_THREADS)

/* For one walk through history, within which it remembers the latest verdicts. */
struct suspects {
	struct holder_filter filter;
	const struct rule_run *run;
	struct {
		uint64_t serial;
		bool counts;
	} verdicts[16];
};

/* The filter for the run's rule, which lives in `*suspects`. NULL if everybody's time counts. */
struct holder_filter *suspects_filter(struct suspects *suspects, const struct rule_run *run);
