/* What a kind of rule offers, and one configured instance of a kind. */
#pragma once

#include "src/rules/evidence.h"
#include "src/rules/finding.h"
#include "src/util/option.h"

#define RULE_NAME_SIZE 80

enum rule_clock {
	ON_TRACE_TIME, /* evaluated at each tick of a session */
	ON_WALL_TIME,  /* evaluated whenever a source's health is assessed */
};

enum severity {
	SEVERITY_INFO,
	SEVERITY_WARNING,
	SEVERITY_CRITICAL,
};

/* What has become of a finding's subject, at an evaluation when it is not in breach. */
enum verdict {
	VERDICT_CLEAR,
	VERDICT_UNKNOWN, /* a firing alert stays, for a while */
	VERDICT_HOLD,	 /* not yet clear: a firing alert stays */
	VERDICT_EXITED,	 /* the subject is gone */
	VERDICT_LOST,	 /* what became of it can never be known */
};

/* The first member of a kind's own struct, if that has more keys. Durations are in ns. */
struct rule {
	const struct rule_kind *kind;
	char name[RULE_NAME_SIZE]; /* KIND, or KIND:LABEL for a further instance */
	double above, below;	   /* either may be OPTION_UNSET */
	double pending_for, clear_after;
	enum severity severity;
	bool enabled;
	bool overrides;
	GPtrArray *overriders; /* the labelled rules that take subjects from it; or NULL */
	/* Each is NULL unless its kind has that key, and it is set. */
	struct selector *host, *vm, *comm, *cgroup, *function; /* of subjects */
	struct selector *cause, *culprit;
};

/* Rows for a kind's table of keys. Every table has RULE_ABOVE and RULE_COMMON_KEYS. */
#define RULE_KEY(key, kind_of, in, member, value, its_unit)                            \
	{                                                                              \
		.flag.name = (key), .type = (kind_of), .offset = offsetof(in, member), \
		.preset = (value), .unit = (its_unit)                                  \
	}
#define RULE_QUANTITY(key, in, member, unit, preset) \
	RULE_KEY(key, OPTION_QUANTITY, in, member, preset, unit)
#define RULE_SELECTOR(member, of)                                          \
	{                                                                  \
		.flag.name = #member, .type = OPTION_SELECTOR,             \
		.offset = offsetof(struct rule, member), .selection = (of) \
	}
#define RULE_ABOVE(unit, preset) RULE_QUANTITY("above", struct rule, above, unit, preset)
#define RULE_BELOW(unit) RULE_QUANTITY("below", struct rule, below, unit, NULL)
#define RULE_COMMON_KEYS(pending, clear, level)                                               \
	RULE_QUANTITY("for", struct rule, pending_for, UNIT_DURATION, pending),               \
		RULE_QUANTITY("clear_after", struct rule, clear_after, UNIT_DURATION, clear), \
		{ { "severity", "info|warning|critical", NULL, 0 },                           \
		  .type = OPTION_CHOICE,                                                      \
		  .offset = offsetof(struct rule, severity),                                  \
		  .preset = (level) },                                                        \
		RULE_KEY("enabled", OPTION_SWITCH, struct rule, enabled, "yes", 0),           \
		RULE_KEY("overrides", OPTION_SWITCH, struct rule, overrides, "no", 0),        \
		RULE_SELECTOR(host, SELECT_NAMES)
#define RULE_KEYS_END     \
	{                 \
		.uses = 0 \
	}

/* What a rule may find in its own way. Each is told as a blind spot. */
enum hindrance {
	HINDRANCE_ALERT_LIMIT,
	HINDRANCE_NO_OBJECT, /* a slow call is in no program or library that is known */
	HINDRANCE_NO_SYMBOL,
	HINDRANCE_JUMP,	     /* an open call may have been left by one */
	HINDRANCE_NO_CGROUP, /* busy threads are in none that is known */
	HINDRANCE_COUNT,
};

/* One rule at work on one view. */
struct rule_run {
	const struct rule *rule;
	const struct view *view;
	int64_t now;	   /* on the rule's clock */
	int64_t last_time; /* of the evaluation before this one, or 0 */
	struct findings findings;
	int64_t hindered_at[HINDRANCE_COUNT]; /* the last time for each, or 0 */
	void *state;			      /* the rule's own, freed with g_free() */
};

struct rule_kind {
	const char *name;
	struct option_group keys;
	enum rule_clock clock;
	bool at_end;	 /* evaluated once more when a session ends between two ticks */
	bool rereads;	 /* each record reads the history again, back to its finding's `since` */
	unsigned topics; /* enum event_topic: the events that it makes use of */
	enum unit unit;	 /* of a finding's value */
	enum evidence_kind evidence;

	/* Calls rule_breach() for each subject that meets the rule's condition now. */
	void (*scan)(struct rule_run *run);
	/* Called for each open finding that scan() left out. May update its value. */
	enum verdict (*judge)(struct rule_run *run, struct finding *finding);
	/* As it fires: fills in the evidence, but for the blame. */
	void (*describe)(const struct rule_run *run, const struct finding *finding,
			 struct evidence *evidence);

	/* The rest are optional. As it resolves: brings a copy of that evidence up to date. */
	void (*conclude)(const struct rule_run *run, const struct finding *finding,
			 struct evidence *evidence);
	/*
	 * What a quota may have caused is blamed only once that is known. For a record, this adds
	 * the rest to a copy of the finding's blame, as well as can be told by now.
	 */
	void (*blame_rest)(const struct rule_run *run, const struct finding *finding,
			   struct blame *blame);
	/* Before a run's first scan, and after its last. */
	void (*start)(struct rule_run *run);
	void (*stop)(struct rule_run *run);
	/* Adds what the providers have to keep for this rule. */
	void (*want)(const struct rule *rule, struct interest *interest);
	/* Whether it has been given the key that it is off without. */
	bool (*is_complete)(const struct rule *rule);
	/* Whether it is no reason by itself to trace the kernel beside programs' calls. */
	bool (*rides_along)(const struct rule *rule);
};

/* `label` is NULL for the instance that every kind has. */
struct rule *rule_new(const struct rule_kind *kind, const char *label);
void rule_free(struct rule *rule);
bool rule_set(struct rule *rule, const char *key, const char *value, struct failure *failure);
/* Checks the keys against one another. */
bool rule_check(const struct rule *rule, struct failure *failure);
/* Once all are read: gives each unlabelled rule its `overriders`. */
void rules_link(const GPtrArray *rules);
bool rule_is_on(const struct rule *rule);
/* The enum event_topic that those of the rules which are on make use of. */
unsigned rules_topics(const GPtrArray *rules);
const char *severity_name(enum severity severity);
/* As `cause` takes it. */
const char *cause_word(enum culprit_kind kind);

/* Whether the rule is for that view's host, and no other has taken all of it away. */
bool rule_covers(const struct rule *rule, const struct view *view);

/* Whether a rule's selectors of subjects, but for `host`, take this one. */
typedef bool subject_test(const struct rule *rule, const struct view *view, const void *subject);
/* Whether the subject passes the test for the run's rule, and for none that overrides it. */
bool rule_takes(const struct rule_run *run, subject_test *test, const void *subject);

/* For scan(): the subject is in breach now. Returns its finding, or NULL at the limit. */
struct finding *rule_breach(struct rule_run *run, struct subject subject, double value);
/*
 * For scan(), if the value sums the last second: that lingers after the disturbance itself, which
 * is what has to last. `ticks` has each tick's own value, at time / TICK_NS % TICKS_PER_S.
 */
void rule_trace_disturbance(const struct rule_run *run, struct finding *finding,
			    const uint32_t ticks[TICKS_PER_S], double threshold);
/* `below` while that finding, which may be NULL, is firing and it is set; otherwise `above`. */
double rule_threshold(const struct rule *rule, const struct finding *finding);
/* For want(): what has lasted just over `above` has to be in the history still. */
void rule_want_history(const struct rule *rule, struct interest *interest);
