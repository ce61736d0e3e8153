#include "src/rules/rule.h"

#include "src/util/text.h"

#include <fnmatch.h>
#include <stdio.h>

const struct rule_kind *const rule_kinds[] = {
	&vcpu_preemption_rule,	 &vcpu_stall_rule,     &context_switch_spike_rule,
	&run_queue_latency_rule, &slow_function_rule,  &trace_loss_rule,
	&source_down_rule,	 &source_lagging_rule, NULL,
};

enum key_type {
	KEY_THRESHOLD,
	KEY_DURATION,
	KEY_RATE,
	KEY_SEVERITY,
	KEY_SWITCH,
	KEY_GLOB,
};

static const struct key {
	const char *name;
	enum key_type type;
	unsigned needs; /* enum rule_keys */
	size_t offset;
} keys[] = {
	{ "above", KEY_THRESHOLD, 0, offsetof(struct rule, above) },
	{ "below", KEY_THRESHOLD, TAKES_BELOW, offsetof(struct rule, below) },
	{ "for", KEY_DURATION, 0, offsetof(struct rule, pending_for) },
	{ "clear_after", KEY_DURATION, 0, offsetof(struct rule, clear_after) },
	{ "severity", KEY_SEVERITY, 0, offsetof(struct rule, severity) },
	{ "enabled", KEY_SWITCH, 0, offsetof(struct rule, enabled) },
	{ "host", KEY_GLOB, 0, offsetof(struct rule, host) },
	{ "vm", KEY_GLOB, TAKES_VM, offsetof(struct rule, vm) },
	{ "comm", KEY_GLOB, TAKES_COMM, offsetof(struct rule, comm) },
	{ "function", KEY_GLOB, TAKES_FUNCTION, offsetof(struct rule, function) },
	{ "floor", KEY_RATE, TAKES_BASELINE, offsetof(struct rule, floor) },
	{ "limit", KEY_RATE, TAKES_BASELINE, offsetof(struct rule, limit) },
	{ "warmup", KEY_DURATION, TAKES_BASELINE, offsetof(struct rule, warmup) },
	{ "accept_after", KEY_DURATION, TAKES_BASELINE, offsetof(struct rule, accept_after) },
};

struct rule *rule_new(const struct rule_kind *kind, const char *label)
{
	struct rule *rule = g_memdup2(&kind->defaults, sizeof(*rule));

	rule->kind = kind;
	rule->enabled = true;
	rule->below = rule->limit = RULE_UNSET;
	snprintf(rule->name, sizeof(rule->name), "%s%s%s", kind->name, label ? ":" : "",
		 label ? label : "");
	return rule;
}

void rule_free(struct rule *rule)
{
	if (!rule)
		return;
	g_free(rule->host);
	g_free(rule->vm);
	g_free(rule->comm);
	g_free(rule->function);
	g_free(rule);
}

static bool parse_severity(const char *text, const char **severity, struct failure *failure)
{
	static const char *const severities[] = { "info", "warning", "critical" };

	for (size_t i = 0; i < G_N_ELEMENTS(severities); i++) {
		if (!g_ascii_strcasecmp(text, severities[i])) {
			*severity = severities[i];
			return true;
		}
	}
	return failure_set(failure, "'%s' is not a severity; write info, warning or critical",
			   text);
}

static bool store(struct rule *rule, const struct key *key, const char *value,
		  struct failure *failure)
{
	void *field = (char *) rule + key->offset;

	switch (key->type) {
	case KEY_THRESHOLD:
		return units_parse(value, rule->kind->threshold_unit, field, failure);
	case KEY_DURATION:
		return units_parse(value, UNIT_DURATION, field, failure);
	case KEY_RATE:
		return units_parse(value, UNIT_RATE, field, failure);
	case KEY_SEVERITY:
		return parse_severity(value, field, failure);
	case KEY_SWITCH:
		return units_parse_switch(value, field, failure);
	default:
		g_free(*(char **) field);
		*(char **) field = *value ? g_strdup(value) : NULL;
		return true;
	}
}

bool rule_set(struct rule *rule, const char *key, const char *value, struct failure *failure)
{
	struct nearest nearest = { .word = key };
	g_autoptr(GString) names = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		if (keys[i].needs & ~rule->kind->keys)
			continue;
		if (text_same_key(key, keys[i].name))
			return store(rule, &keys[i], value, failure) ||
			       failure_set(failure, "%s.%s: %s", rule->name, keys[i].name,
					   failure->message);
		nearest_consider(&nearest, keys[i].name);
		g_string_append_printf(names, "%s%s", names->len ? ", " : "", keys[i].name);
	}
	if (nearest_is_close(&nearest))
		return failure_set(failure, "%s has no key '%s'; did you mean '%s'?",
				   rule->kind->name, key, nearest.best);
	return failure_set(failure, "%s has no key '%s'; its keys are %s", rule->kind->name, key,
			   names->str);
}

bool rule_check(const struct rule *rule, struct failure *failure)
{
	if (rule->above != RULE_UNSET && rule->below > rule->above)
		return failure_set(failure,
				   "%s: 'below' is more than 'above', so an alert would resolve "
				   "while still in breach; lower 'below' or raise 'above'",
				   rule->name);
	return true;
}

bool rule_is_on(const struct rule *rule)
{
	return rule->enabled && rule->above != RULE_UNSET &&
	       (rule->function || !(rule->kind->keys & TAKES_FUNCTION));
}

bool rule_glob_matches(const char *glob, const char *text)
{
	return !glob || !fnmatch(glob, text ? text : "", 0);
}
