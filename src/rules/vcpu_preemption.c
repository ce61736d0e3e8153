/* vcpu_preemption: a vCPU's steal over the last second stays above a percentage. */
#include "src/rules/victim.h"

#define DEFAULT_BELOW 5.0

/* The steal of the last second that counts. `ticks` is as in struct vcpu. */
struct steal {
	double percent;
	uint32_t ticks[TICKS_PER_S];
};

static double percent_of(int64_t ns)
{
	return 100.0 * (double) ns / (double) NS_PER_S;
}

static struct steal measure(const struct rule_run *run, const struct vcpu *vcpu)
{
	struct suspects suspects;
	struct holder_filter *filter = suspects_filter(&suspects, run);
	struct steal steal;
	int64_t sum = 0;

	for (int64_t end = run->now; end > run->now - NS_PER_S; end -= TICK_NS) {
		const size_t slot = (size_t) (end / TICK_NS % TICKS_PER_S);

		steal.ticks[slot] = vcpu->recent_steal[slot];
		if (filter && steal.ticks[slot])
			steal.ticks[slot] = (uint32_t) victim_counted_wait(
				run, vcpu->thread, end - TICK_NS, end, filter);
		sum += steal.ticks[slot];
	}
	steal.percent = percent_of(sum);
	return steal;
}

static double clear_threshold(const struct rule *rule)
{
	if (rule->below != OPTION_UNSET)
		return rule->below;
	return rule->above > DEFAULT_BELOW ? DEFAULT_BELOW : rule->above / 2;
}

/* Blame covers the time since the breach, and at least the second that it fires on. */
static void blame(const struct rule_run *run, struct finding *finding, const struct vcpu *vcpu)
{
	const int64_t before = MAX(0, NS_PER_S - (int64_t) run->rule->pending_for);

	victim_blame(run, finding, vcpu->thread, finding->since - before, vcpu->settled_until);
}

static void scan(struct rule_run *run)
{
	const struct host *host = run->view->host;

	for (const GList *link = host->vcpus.active.head; link; link = link->next) {
		const struct vcpu *vcpu = link->data;

		if (percent_of(vcpu->last_second_steal) <= run->rule->above ||
		    !victim_matches(run, vcpu->thread))
			continue;

		const struct steal steal = measure(run, vcpu);
		struct finding *finding =
			steal.percent > run->rule->above
				? rule_breach(run, victim_subject(vcpu->thread), steal.percent)
				: NULL;

		if (!finding)
			continue;
		rule_trace_disturbance(run, finding, steal.ticks, run->rule->above / 100 * TICK_NS);
		blame(run, finding, vcpu);
	}
}

static enum verdict judge(struct rule_run *run, struct finding *finding)
{
	const struct thread *thread = victim_of(run, finding);

	if (!thread || !thread->vcpu)
		return VERDICT_EXITED;
	finding->value = measure(run, thread->vcpu).percent;
	blame(run, finding, thread->vcpu);
	if (!victim_matches(run, thread))
		return VERDICT_CLEAR;
	if (!vcpu_is_certain(&run->view->host->vcpus, thread->vcpu))
		return VERDICT_UNKNOWN;
	return finding->value < clear_threshold(run->rule) || finding->value == 0 ? VERDICT_CLEAR
										  : VERDICT_HOLD;
}

static const struct option_row keys[] = {
	RULE_ABOVE(UNIT_PERCENT, "10%"),
	RULE_BELOW(UNIT_PERCENT),
	RULE_COMMON_KEYS("2s", "2s", "warning"),
	VICTIM_KEYS,
	SUSPECT_KEYS,
	RULE_KEYS_END,
};

const struct rule_kind vcpu_preemption_rule = {
	.name = "vcpu_preemption",
	.keys = { keys, .size = sizeof(struct rule) },
	.topics = TOPICS_OF_GUESTS,
	.unit = UNIT_PERCENT,
	.evidence = EVIDENCE_STEAL,
	.scan = scan,
	.judge = judge,
	.describe = victim_describe,
	.blame_rest = victim_blame_rest,
};
