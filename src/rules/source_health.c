/* source_down and source_lagging: the two rules that go by the wall clock. */
#include "src/rules/rule.h"

#define SILENT_TIMERS 5
#define CAUGHT_UP_NS 1e9

static void describe(const struct rule_run *run, const struct finding *finding,
		     struct evidence *evidence)
{
	(void) finding;
	evidence->source.url = name_text(evidence->texts, run->view->health->url);
	evidence->source.problem = name_text(evidence->texts, run->view->health->problem);
	evidence->source.round_trip = run->view->health->round_trip_ns;
}

static void scan_down(struct rule_run *run)
{
	const struct health *health = run->view->health;
	const double limit = MAX(run->rule->above, SILENT_TIMERS * (double) health->live_timer_ns);

	if (health->problem || (double) health->silent_ns > limit)
		rule_breach(run, (struct subject){ 0 }, (double) health->silent_ns)->threshold =
			limit;
}

static enum verdict judge_down(struct rule_run *run, struct finding *finding)
{
	finding->value = (double) run->view->health->silent_ns;
	return run->view->health->flowing ? VERDICT_CLEAR : VERDICT_HOLD;
}

static void scan_lagging(struct rule_run *run)
{
	const double lag = (double) run->view->health->lag_ns;

	if (lag > run->rule->above)
		rule_breach(run, (struct subject){ 0 }, lag);
}

static enum verdict judge_lagging(struct rule_run *run, struct finding *finding)
{
	const struct rule *rule = run->rule;
	const double below =
		rule->below != OPTION_UNSET ? rule->below : MIN(CAUGHT_UP_NS, rule->above / 2);

	finding->value = (double) run->view->health->lag_ns;
	return finding->value <= below ? VERDICT_CLEAR : VERDICT_HOLD;
}

static const struct option_row down_keys[] = {
	RULE_ABOVE(UNIT_DURATION, "5s"),
	RULE_COMMON_KEYS("0", "0", "critical"),
	RULE_KEYS_END,
};

const struct rule_kind source_down_rule = {
	.name = "source_down",
	.keys = { down_keys, .size = sizeof(struct rule) },
	.clock = ON_WALL_TIME,
	.unit = UNIT_DURATION,
	.evidence = EVIDENCE_OUTAGE,
	.scan = scan_down,
	.judge = judge_down,
	.describe = describe,
};

static const struct option_row lagging_keys[] = {
	RULE_ABOVE(UNIT_DURATION, "10s"),
	RULE_BELOW(UNIT_DURATION),
	RULE_COMMON_KEYS("0", "0", "warning"),
	RULE_KEYS_END,
};

const struct rule_kind source_lagging_rule = {
	.name = "source_lagging",
	.keys = { lagging_keys, .size = sizeof(struct rule) },
	.clock = ON_WALL_TIME,
	.unit = UNIT_DURATION,
	.evidence = EVIDENCE_LAG,
	.scan = scan_lagging,
	.judge = judge_lagging,
	.describe = describe,
};
