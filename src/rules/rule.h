/* Rules: the kinds there are, and one configured instance of a kind. */
#ifndef SRC_RULES_RULE_H
#define SRC_RULES_RULE_H

#include "src/util/json.h"
#include "src/util/units.h"

#define RULE_NAME_SIZE 80
#define RULE_LIMIT 256
/* The value of a quantity that has not been set. */
#define RULE_UNSET (-1.0)

/* What it takes to follow waits, names and processes; and calls and the names of functions. */
#define WAIT_EVENT_KINDS                                                                   \
	(EVENT_BIT(EVENT_SWITCH) | EVENT_BIT(EVENT_WAKEUP) | EVENT_BIT(EVENT_WAKEUP_NEW) | \
	 EVENT_BIT(EVENT_MIGRATE) | EVENT_BIT(EVENT_FORK) | EVENT_BIT(EVENT_EXEC) |        \
	 EVENT_BIT(EVENT_EXIT) | EVENT_BIT(EVENT_THREAD_DUMP))
#define CALL_EVENT_KINDS (EVENT_BIT(EVENT_KIND_COUNT) - EVENT_BIT(EVENT_CALL_ENTRY))

struct alert;
struct alert_set;

enum rule_clock {
	ON_TRACE_TIME, /* evaluated at each tick of a session */
	ON_WALL_TIME,  /* evaluated whenever a source's health is assessed */
};

/* Keys that only some kinds take. All take for, clear_after, severity, enabled and host. */
enum rule_keys {
	TAKES_BELOW = 1 << 0,
	TAKES_VM = 1 << 1,
	TAKES_COMM = 1 << 2,
	TAKES_FUNCTION = 1 << 3,
	TAKES_BASELINE = 1 << 4, /* floor, limit, warmup and accept_after */
};

/* What has become of an open alert's subject, at a tick when it is not in breach. */
enum verdict {
	VERDICT_CLEAR,
	VERDICT_UNKNOWN, /* a firing alert stays, up to UNKNOWN_TICK_LIMIT */
	VERDICT_HOLD,	 /* not yet clear: a firing alert stays */
	VERDICT_EXITED,	 /* the subject is gone */
	VERDICT_LOST,	 /* what became of it can never be known */
};

/* Durations are in ns. Globs are NULL if they are not set. */
struct rule {
	const struct rule_kind *kind;
	char name[RULE_NAME_SIZE]; /* KIND, or KIND:LABEL for a further instance */
	double above, below, pending_for, clear_after;
	double floor, limit, warmup, accept_after;
	const char *severity;
	bool enabled;
	char *host, *vm, *comm, *function;
};

struct rule_kind {
	const char *name;
	enum rule_clock clock;
	bool at_end; /* evaluated once more when a session ends between two ticks */
	unsigned keys;
	enum unit threshold_unit; /* of `above` and `below` */
	enum unit value_unit;	  /* of an alert's value */
	event_set event_kinds;	  /* EVENT_BIT() of each kind that it makes use of */
	struct rule defaults;
	/* Calls alert_breach() for each subject that meets the rule's condition now. */
	void (*scan)(struct alert_set *set);
	/* Called for each open alert that scan() left out. May update its value. */
	enum verdict (*judge)(struct alert_set *set, struct alert *alert);
	/* On firing: adds the subject to the record, and says what it is and what befell it. */
	void (*describe)(struct alert_set *set, struct alert *alert, json_t *record,
			 GString *subject, GString *summary);
	/* Optional: brings the record of the resolution up to date. */
	void (*conclude)(struct alert_set *set, struct alert *alert, json_t *record);
	/* Optional: tells the providers what to keep for this rule. */
	void (*prepare)(struct alert_set *set);
};

extern const struct rule_kind vcpu_preemption_rule, vcpu_stall_rule, context_switch_spike_rule,
	run_queue_latency_rule, slow_function_rule, trace_loss_rule, source_down_rule,
	source_lagging_rule;

/* Ends with NULL. */
extern const struct rule_kind *const rule_kinds[];

/* `label` is NULL for the instance that every kind has. */
struct rule *rule_new(const struct rule_kind *kind, const char *label);
void rule_free(struct rule *rule);

bool rule_set(struct rule *rule, const char *key, const char *value, struct failure *failure);

/* Checks the keys against one another. */
bool rule_check(const struct rule *rule, struct failure *failure);

/* Enabled, and given the key that it is off without. */
bool rule_is_on(const struct rule *rule);

/* Whether `text`, which is NULL if unknown, passes a glob that may not be set. */
bool rule_glob_matches(const char *glob, const char *text);

#endif
