/* vcpu_preemption: a vCPU's steal over the last second stays above a percentage. */
#include "src/rules/victim.h"

#define DEFAULT_BELOW 5.0

static double steal_percent(const struct vcpu *vcpu)
{
	return 100.0 * (double) vcpu->last_second_steal / (double) NS_PER_S;
}

static double clear_threshold(const struct rule *rule)
{
	if (rule->below != RULE_UNSET)
		return rule->below;
	return rule->above > DEFAULT_BELOW ? DEFAULT_BELOW : rule->above / 2;
}

/* Blame covers the time since the breach, and at least the second that it fires on. */
static void blame(const struct alert_set *set, struct alert *alert, const struct vcpu *vcpu)
{
	const int64_t before = MAX(0, NS_PER_S - (int64_t) set->rule->pending_for);

	victim_blame(set, alert, vcpu->thread, alert->since - before, vcpu->settled_until);
}

static void scan(struct alert_set *set)
{
	const struct host *host = set->alerts->session->host;

	for (const GList *link = host->vcpus.active.head; link; link = link->next) {
		const struct vcpu *vcpu = link->data;

		if (steal_percent(vcpu) <= set->rule->above || !victim_matches(set, vcpu->thread))
			continue;

		struct alert *alert =
			alert_breach(set, victim_subject(vcpu->thread), steal_percent(vcpu));

		if (alert)
			blame(set, alert, vcpu);
	}
}

static enum verdict judge(struct alert_set *set, struct alert *alert)
{
	const struct thread *thread = victim_of(set, alert);

	if (!thread || !thread->vcpu)
		return VERDICT_EXITED;
	alert->value = steal_percent(thread->vcpu);
	blame(set, alert, thread->vcpu);
	if (!victim_matches(set, thread))
		return VERDICT_CLEAR;
	if (!vcpu_is_certain(&set->alerts->session->host->vcpus, thread->vcpu))
		return VERDICT_UNKNOWN;
	return alert->value < clear_threshold(set->rule) || alert->value == 0 ? VERDICT_CLEAR
									      : VERDICT_HOLD;
}

static void describe(struct alert_set *set, struct alert *alert, json_t *record, GString *subject,
		     GString *summary)
{
	const struct session *session = set->alerts->session;
	const struct thread *thread = victim_of(set, alert);

	record_put_thread(record, session, thread);
	phrase_thread(subject, session, thread);
	g_string_printf(summary, "%s waited for ", subject->str);
	phrase_cpus(summary, &alert->blame);
	g_string_append_printf(summary, " %.*f%% of the time", alert->value < 10, alert->value);
	phrase_holder(summary, session, &alert->blame);
}

const struct rule_kind vcpu_preemption_rule = {
	.name = "vcpu_preemption",
	.keys = TAKES_BELOW | TAKES_VM,
	.threshold_unit = UNIT_PERCENT,
	.value_unit = UNIT_PERCENT,
	.event_kinds = WAIT_EVENT_KINDS,
	.defaults = { .above = 10, .pending_for = 2e9, .clear_after = 2e9, .severity = "warning" },
	.scan = scan,
	.judge = judge,
	.describe = describe,
};
