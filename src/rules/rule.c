#include "src/rules/rule.h"

#include "src/util/text.h"

struct rule *rule_new(const struct rule_kind *kind, const char *label)
{
	struct rule *rule = options_new(&kind->keys);

	rule->kind = kind;
	rule->below = OPTION_UNSET; /* also where that is no key */
	g_snprintf(rule->name, sizeof(rule->name), "%s%s%s", kind->name, label ? ":" : "",
		   label ? label : "");
	return rule;
}

void rule_free(struct rule *rule)
{
	g_clear_pointer(&rule->overriders, g_ptr_array_unref);
	options_free(&rule->kind->keys, rule);
}

bool rule_set(struct rule *rule, const char *key, const char *value, struct failure *failure)
{
	struct nearest nearest = { .word = key };
	g_autoptr(GString) names = g_string_new(NULL);

	for (const struct option_row *row = rule->kind->keys.rows; row->flag.name; row++) {
		if (text_same_key(key, row->flag.name))
			return option_apply(row, rule, value, failure) ||
			       failure_set(failure, "%s.%s: %s", rule->name, row->flag.name,
					   failure->message);
		nearest_consider(&nearest, row->flag.name);
		g_string_append_printf(names, "%s%s", names->len ? ", " : "", row->flag.name);
	}
	if (nearest_is_close(&nearest))
		return failure_set(failure, "%s has no key '%s'; did you mean '%s'?",
				   rule->kind->name, key, nearest.best);
	return failure_set(failure, "%s has no key '%s'; its keys are %s", rule->kind->name, key,
			   names->str);
}

static bool is_labelled(const struct rule *rule)
{
	return strchr(rule->name, ':');
}

static bool check_causes(const struct rule *rule, const GPtrArray *globs, struct failure *failure)
{
	for (guint i = 0; i < globs->len; i++) {
		/* The words of one with spaces are there too. */
		bool fits = strchr(globs->pdata[i], ' ');

		for (enum culprit_kind kind = 0; kind < CULPRIT_KIND_COUNT; kind++)
			fits |= selector_glob_fits(SELECT_NAMES, globs->pdata[i], cause_word(kind));
		if (!fits)
			return failure_set(failure,
					   "%s.cause: '%s' is none of host_task, other_vm, "
					   "same_vm, idle_cpu and unknown",
					   rule->name, (const char *) globs->pdata[i]);
	}
	return true;
}

bool rule_check(const struct rule *rule, struct failure *failure)
{
	if (rule->cause && !(check_causes(rule, rule->cause->wanted, failure) &&
			     check_causes(rule, rule->cause->excluded, failure)))
		return false;
	if (rule->overrides && !is_labelled(rule))
		return failure_set(failure,
				   "%s: only a labelled rule can override; move 'overrides' to a "
				   "section such as [%s:mine]",
				   rule->name, rule->name);
	if (rule->above != OPTION_UNSET && rule->below > rule->above)
		return failure_set(failure,
				   "%s: 'below' is more than 'above', so an alert would resolve "
				   "while still in breach; lower 'below' or raise 'above'",
				   rule->name);
	return true;
}

void rules_link(const GPtrArray *rules)
{
	for (guint i = 0; i < rules->len; i++) {
		struct rule *plain = rules->pdata[i];

		for (guint j = 0; !is_labelled(plain) && j < rules->len; j++) {
			const struct rule *other = rules->pdata[j];

			if (other->kind != plain->kind || !other->overrides || !rule_is_on(other))
				continue;
			if (!plain->overriders)
				plain->overriders = g_ptr_array_new();
			g_ptr_array_add(plain->overriders, (gpointer) other);
		}
	}
}

bool rule_is_on(const struct rule *rule)
{
	return rule->enabled && rule->above != OPTION_UNSET &&
	       (!rule->kind->is_complete || rule->kind->is_complete(rule));
}

unsigned rules_topics(const GPtrArray *rules)
{
	unsigned topics = 0, firm = 0;

	for (guint i = 0; i < rules->len; i++) {
		const struct rule *rule = rules->pdata[i];

		if (!rule_is_on(rule))
			continue;
		topics |= rule->kind->topics;
		if (!rule->kind->rides_along || !rule->kind->rides_along(rule))
			firm |= rule->kind->topics;
	}
	return firm == TOPIC_CALLS ? firm : topics;
}

const char *cause_word(enum culprit_kind kind)
{
	return kind == CULPRIT_UNKNOWN ? "unknown" : culprit_kind_name(kind);
}

const char *severity_name(enum severity severity)
{
	static const char *const names[] = { "info", "warning", "critical" };

	return names[severity];
}

static const struct rule *overrider_at(const struct rule *rule, guint index)
{
	return rule->overriders && index < rule->overriders->len ? rule->overriders->pdata[index]
								 : NULL;
}

static bool takes_host(const struct rule *rule, const struct view *view)
{
	return selector_takes(rule->host, view->host_name, NULL);
}

bool rule_covers(const struct rule *rule, const struct view *view)
{
	const struct rule *other;

	for (guint i = 0; (other = overrider_at(rule, i)); i++)
		if (!other->vm && !other->comm && !other->cgroup && !other->function &&
		    !rule->comm && (!other->host || (view->host_name && takes_host(other, view))))
			return false;
	/* A relay's failure concerns every host on it. */
	return !view->host_name || takes_host(rule, view);
}

bool rule_takes(const struct rule_run *run, subject_test *test, const void *subject)
{
	const struct rule *other;

	if (!test(run->rule, run->view, subject))
		return false;
	for (guint i = 0; (other = overrider_at(run->rule, i)); i++)
		if (takes_host(other, run->view) && test(other, run->view, subject))
			return false;
	return true;
}

struct finding *rule_breach(struct rule_run *run, struct subject subject, double value)
{
	struct finding *finding = findings_find(&run->findings, subject);

	if (!finding) {
		finding = findings_add(&run->findings, subject);
		if (!finding) {
			run->hindered_at[HINDRANCE_ALERT_LIMIT] = run->now;
			return NULL;
		}
		finding->since = run->now;
		finding->threshold = run->rule->above;
	}
	finding->value = finding->breached ? MAX(finding->value, value) : value;
	finding->peak = MAX(finding->peak, value);
	finding->breached = true;
	return finding;
}

void rule_trace_disturbance(const struct rule_run *run, struct finding *finding,
			    const uint32_t ticks[TICKS_PER_S], double threshold)
{
	for (int64_t end = run->now - NS_PER_S + TICK_NS; end <= run->now; end += TICK_NS) {
		if (end <= finding->disturbed.last ||
		    ticks[end / TICK_NS % TICKS_PER_S] <= threshold)
			continue;
		if (!finding->disturbed.first)
			finding->disturbed.first = end;
		finding->disturbed.last = end;
		finding->disturbed.total += TICK_NS;
	}
}

double rule_threshold(const struct rule *rule, const struct finding *finding)
{
	return finding_is_firing(finding) && rule->below != OPTION_UNSET ? rule->below
									 : rule->above;
}

void rule_want_history(const struct rule *rule, struct interest *interest)
{
	interest->look_back = MAX(interest->look_back, (int64_t) rule->above + 2 * TICK_NS);
}
