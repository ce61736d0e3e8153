/* source_down and source_lagging: the two rules that go by the wall clock. */
#include "src/alerts/alert.h"
#include "src/util/text.h"

#define SILENT_TIMERS 5
#define CAUGHT_UP_NS 1e9

static void name_source(const struct alert_set *set, json_t *record, GString *subject)
{
	json_put(record, "url", json_text(set->alerts->health->url));
	text_append_printable(subject, set->alerts->health->url);
}

static void scan_down(struct alert_set *set)
{
	const struct health *health = set->alerts->health;
	const double limit = MAX(set->rule->above, SILENT_TIMERS * (double) health->live_timer_ns);

	if (health->problem || (double) health->silent_ns > limit)
		alert_breach(set, (struct subject){ 0 }, (double) health->silent_ns)->threshold =
			limit;
}

static enum verdict judge_down(struct alert_set *set, struct alert *alert)
{
	alert->value = (double) set->alerts->health->silent_ns;
	return set->alerts->health->flowing ? VERDICT_CLEAR : VERDICT_HOLD;
}

static void describe_down(struct alert_set *set, struct alert *alert, json_t *record,
			  GString *subject, GString *summary)
{
	const char *problem = set->alerts->health->problem;

	name_source(set, record, subject);
	if (problem)
		text_append_printable(summary, problem);
	else
		g_string_printf(summary,
				"%s has sent nothing for %s; check that the traced host is up and "
				"that the session is started",
				subject->str, units_duration((int64_t) alert->value).text);
}

static void scan_lagging(struct alert_set *set)
{
	const double lag = (double) set->alerts->health->lag_ns;

	if (lag > set->rule->above)
		alert_breach(set, (struct subject){ 0 }, lag);
}

static enum verdict judge_lagging(struct alert_set *set, struct alert *alert)
{
	const struct rule *rule = set->rule;
	const double below =
		rule->below != RULE_UNSET ? rule->below : MIN(CAUGHT_UP_NS, rule->above / 2);

	alert->value = (double) set->alerts->health->lag_ns;
	return alert->value <= below ? VERDICT_CLEAR : VERDICT_HOLD;
}

static void describe_lagging(struct alert_set *set, struct alert *alert, json_t *record,
			     GString *subject, GString *summary)
{
	name_source(set, record, subject);
	g_string_printf(summary,
			"analysis of %s is %s behind, so its alerts are late; give schedwatch more "
			"CPU, trace fewer events, or share the sessions among more watchers",
			subject->str, units_duration((int64_t) alert->value).text);
}

const struct rule_kind source_down_rule = {
	.name = "source_down",
	.clock = ON_WALL_TIME,
	.threshold_unit = UNIT_DURATION,
	.value_unit = UNIT_DURATION,
	.defaults = { .above = 5e9, .severity = "critical" },
	.scan = scan_down,
	.judge = judge_down,
	.describe = describe_down,
};

const struct rule_kind source_lagging_rule = {
	.name = "source_lagging",
	.clock = ON_WALL_TIME,
	.keys = TAKES_BELOW,
	.threshold_unit = UNIT_DURATION,
	.value_unit = UNIT_DURATION,
	.defaults = { .above = 10e9, .severity = "warning" },
	.scan = scan_lagging,
	.judge = judge_lagging,
	.describe = describe_lagging,
};
