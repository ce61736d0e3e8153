/* The life cycle that all findings share: pending, firing, resolved. */
#pragma once

#include "src/alerts/carried.h"
#include "src/util/runtime.h"

/* A subject that ten minutes of trace have not shown again is taken to have gone unseen. */
#define UNKNOWN_TICK_LIMIT (600 * TICKS_PER_S)

/* Where records go. */
struct alert_sink {
	/* The stem of the files that will be saved for a firing alert, for g_free(); or NULL. */
	char *(*name_incident)(void *context, const struct view *view, const struct record *record);
	void (*deliver)(void *context, const struct record *record);
	void *context;

	/* Either may be NULL. A firing alert has new figures. */
	void (*update)(void *context, const struct record *current);
	/* The resolution of one that came and went while a scope was quiet. */
	void (*overhear)(void *context, const struct view *view, const struct record *record);
};

/* All the alerts of a run. */
struct alerts {
	struct alert_sink sink;
	struct counters *counters;
	int64_t (*wall_clock)(void); /* ns since the epoch */
	const GPtrArray *rules;
	GPtrArray *scopes; /* oldest first; each adds and removes itself */
	GPtrArray *ended;  /* scopes that are kept to be asked about, oldest first */
	guint past_limit;  /* of each scope's resolved alerts that are kept */
	struct carried carried;
	bool hands_over; /* what is firing is left to the next watcher, and not resolved */
};

/* The rules at work on one view: a session, or a URL that is being watched. */
struct scope {
	struct view view;
	struct alerts *alerts;
	GPtrArray *runs; /* struct rule_run, for each rule that is on and applies */
	unsigned topics; /* rules_topics() of those */
	GQueue past;	 /* the records of its latest resolutions, oldest first */

	/* Its owner may set these. Up to that trace time, nothing is told until it has outlasted
	 * it. */
	int64_t quiet_until;
	bool late; /* a backlog is being read */
};

/* `rules` have to last until the next call. A rule that keeps its name keeps its alerts. */
void alerts_set_rules(struct alerts *alerts, const GPtrArray *rules);

void scope_open(struct scope *scope, struct alerts *alerts, const struct view *view);
/* Resolves what is firing as `source_ended`. */
void scope_end(struct scope *scope);
/* Ends it, unless that has been done, and frees its past. */
void scope_close(struct scope *scope);
void scope_evaluate(struct scope *scope, enum rule_clock clock);
/* Evaluates the rules that have a last word when a session ends. */
void scope_evaluate_end(struct scope *scope);

/* What its rules need the providers to keep. */
struct interest scope_interest(const struct scope *scope);
/* The earliest time that an open finding's next record may read about; INT64_MAX for none. */
int64_t scope_oldest_need(const struct scope *scope);
/*
 * The records of its firing alerts, as they fired or else with their `current` figures. They are
 * borrowed until the next evaluation. Unref the array.
 */
GPtrArray *scope_list_firing(const struct scope *scope, bool current);
/* The first of those, as it fired, that says its source is down; or NULL. */
const struct record *scope_find_outage(const struct scope *scope);
