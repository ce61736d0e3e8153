/* A record: one alert as it fired, or as it resolved. It never changes, and is counted by
 * reference. */
#pragma once

#include "src/rules/rule.h"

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
	const struct rule_kind *kind;
	char name[RULE_NAME_SIZE];
	enum severity severity;
	const char *host, *session; /* NULL for a URL that does not name one */
	const char *boot;	    /* as in struct view */
	int64_t time, since;
	double value, peak, threshold;
	struct evidence evidence;
	char *incident; /* the stem of its files, or NULL */

	const struct record *fired; /* NULL in that record itself */
	enum resolution resolution; /* if `fired` is set */
};

/* Its maker may set `incident`, for g_free(), before anybody else sees it. */
struct record *record_firing(const struct rule_run *run, struct finding *finding);
const struct record *record_resolved(const struct rule_run *run, struct finding *finding,
				     const struct record *fired, enum resolution resolution);

const struct record *record_ref(const struct record *record);
/* Accepts NULL. */
void record_unref(const struct record *record);
