/* A record: one alert as it fired, or as it resolved. It never changes, and is counted by
 * reference. */
#pragma once

#include "src/rules/rule.h"
#include "src/util/json.h"

#define RECORD_ID_LENGTH 16
/* What follows an incident's stem in the names of its files. */
#define INCIDENT_SVG ".svg"
#define INCIDENT_TRACE ".json"

enum resolution {
	RESOLVED_RECOVERED,
	RESOLVED_EXITED,
	RESOLVED_SOURCE_ENDED,
	RESOLVED_RULE_REMOVED,
};

/* Times are on the rule's clock, and values in its unit. */
struct record {
	char id[RECORD_ID_LENGTH + 1]; /* the same whenever that trace is analysed */
	uint64_t serial; /* of its alert. Two relays' alerts may share an id, but not this */
	const char *key; /* its place, rule and subject, as every watcher has them */
	const struct rule_kind *kind;
	char name[RULE_NAME_SIZE];
	enum severity severity;
	const char *host, *session; /* NULL for a URL that does not name one */
	const char *boot;	    /* as in struct view */
	int64_t time, since;
	double value, peak, threshold;
	struct evidence evidence;
	char *incident; /* the stem of its files, or NULL */
	bool late;	/* it comes from a relay's backlog */

	const struct record *fired; /* NULL in that record itself */
	enum resolution resolution; /* if `fired` is set */
	int64_t ended; /* likewise: when the trouble was last there; 0 if that is unknown */

	/* An earlier watcher's record is told again as it was, and has no evidence of its own. */
	json_t *told;
	const char *subject; /* in words, as that watcher had it; or NULL */
};

/* Its maker may set `incident`, for g_free(), and `late`, before anybody else sees it. */
struct record *record_firing(const struct rule_run *run, struct finding *finding);
struct record *record_resolved(const struct rule_run *run, struct finding *finding,
			       const struct record *fired, enum resolution resolution);

/* These two take a finding that is in breach. The alert of `fired`, with the figures of now: */
const struct record *record_current(const struct rule_run *run, struct finding *finding,
				    const struct record *fired);
/* And the earlier watcher's record `carried`, with this one's evidence to resolve it by. */
struct record *record_adopted(const struct rule_run *run, struct finding *finding,
			      const struct record *carried);

/*
 * Takes up a record from the journal, with a reference to `told`. `fired` is NULL unless it is a
 * resolution. NULL if its rule is of no kind that is known.
 */
const struct record *record_restored(json_t *told, const char *key, const char *subject,
				     const struct record *fired);
/* The resolution of such a record, when nothing more is known. */
const struct record *record_closed(const struct record *fired, int64_t time,
				   enum resolution resolution);

/* For g_free(): the key that a finding's record has, and the start of it that a view gives. */
char *record_key_of(const struct rule_run *run, const struct finding *finding);
char *record_place_of(const struct view *view);
char *record_place(const struct record *record);

const struct record *record_ref(const struct record *record);
/* Accepts NULL. */
void record_unref(const struct record *record);
