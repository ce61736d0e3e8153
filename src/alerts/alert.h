/* The life cycle that all rules share: pending, firing, resolved. */
#ifndef SRC_ALERTS_ALERT_H
#define SRC_ALERTS_ALERT_H

#include "providers/explain/blame.h"
#include "src/rules/rule.h"

/* Pending and firing alerts of one rule in one session. More are counted and not raised. */
#define OPEN_ALERT_LIMIT 4096

/* A subject that ten minutes of trace have not shown again is taken to have gone unseen. */
#define UNKNOWN_TICK_LIMIT (600 * TICKS_PER_S)

struct monitor;
struct session;

/* What an alert is about, within its rule and session. All zero for the session itself. */
struct subject {
	int32_t tid;
	uint32_t level;	  /* of a call */
	int64_t instance; /* a thread's serial, or the time when a call began */
};

struct alert {
	struct subject subject;
	int64_t since;	      /* when the trouble began; a rule may move it back while pending */
	int64_t first_breach; /* the tick from which `for` runs */
	int64_t clear_since;  /* the tick from which `clear_after` runs, or 0 */
	int unknown_ticks;    /* in a row */
	bool breached;	      /* at this tick */
	double value, peak, threshold;
	struct blame blame;
	int64_t blamed_until;
	struct event_origin origin; /* of a call */
	json_t *record;		    /* as it fired; NULL while pending */
	char *subject_text;
	GList link;
};

/* How a source is doing, for the rules on wall time. */
struct health {
	char *url;
	const char *problem; /* why it is down, or NULL */
	bool flowing;	     /* known to work; it may be neither down nor that */
	int64_t silent_ns, live_timer_ns;
	int64_t lag_ns;
};

/* One rule's alerts in one scope. */
struct alert_set {
	struct alerts *alerts;
	const struct rule *rule;
	GHashTable *by_subject;
	GQueue open;	   /* oldest first */
	int64_t last_time; /* of the evaluation before this one, or 0 */
	void *state;	   /* the rule's own, freed with g_free() */
};

/* The alerts of one scope: a session, or a URL that is being watched. */
struct alerts {
	struct monitor *monitor;
	const char *host_name, *session_name; /* NULL for a URL that does not name one */
	struct session *session;	      /* NULL for a URL */
	const struct health *health;	      /* NULL for a recording */
	int64_t now;			      /* on the clock of the rules being evaluated */
	GPtrArray *sets;
};

/* Fill in the members above `now` first. */
void alerts_open(struct alerts *alerts);

/* Resolves what is firing as `source_ended`. */
void alerts_close(struct alerts *alerts);

/* Follows the monitor's configuration. A rule that keeps its name keeps its alerts. */
void alerts_configure(struct alerts *alerts);

void alerts_evaluate(struct alerts *alerts, enum rule_clock clock);

/* Evaluates the rules that have a last word when a session ends. */
void alerts_evaluate_end(struct alerts *alerts);

/* Appends the records of the firing alerts to a JSON array. */
void alerts_list_firing(const struct alerts *alerts, json_t *records);

/* For scan(): the subject is in breach now. Returns its alert, or NULL at the limit. */
struct alert *alert_breach(struct alert_set *set, struct subject subject, double value);

struct alert *alert_find(const struct alert_set *set, struct subject subject);

static inline bool alert_is_firing(const struct alert *alert)
{
	return alert && alert->record;
}

/* `below` while that alert, which may be NULL, is firing and it is set; otherwise `above`. */
double alert_threshold(const struct alert_set *set, const struct alert *alert);

#endif
