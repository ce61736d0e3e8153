/* vcpu_interrupts: the host's interrupts take too much of a vCPU's time while it has its CPU. */
#include "src/rules/causes.h"
#include "src/rules/victim.h"

#define DEFAULT_BELOW 15.0

/* A finding's own. An alert may outlast the history, so its sources are added up as it goes. */
struct account {
	struct interrupt_tally tally;
	int64_t until;
};

static double percent_of(const struct vcpu *vcpu)
{
	return 100.0 * (double) vcpu->interrupted.last_second / (double) NS_PER_S;
}

static double clear_threshold(const struct rule *rule)
{
	return rule->below != OPTION_UNSET ? rule->below : MIN(DEFAULT_BELOW, rule->above * 3 / 4);
}

/* It covers the time since the breach, and at least the second that the alert fires on. */
static void add_up(const struct rule_run *run, struct finding *finding, const struct vcpu *vcpu)
{
	const int64_t before = MAX(0, NS_PER_S - (int64_t) run->rule->pending_for);

	if (!finding->own)
		finding->own = g_memdup2(&(struct account){ .until = finding->since - before },
					 sizeof(struct account));

	struct account *account = finding->own;

	interrupted_add(&run->view->host->interrupts, vcpu->thread, account->until, run->now,
			&account->tally);
	account->until = run->now;
	finding->blame.cpus = account->tally.cpus;
}

static void scan(struct rule_run *run)
{
	const struct host *host = run->view->host;

	if (!host->interrupts.ticks_to_run)
		return;
	for (const GList *link = host->vcpus.present.head; link; link = link->next) {
		const struct vcpu *vcpu = link->data;

		if (percent_of(vcpu) <= run->rule->above || !victim_matches(run, vcpu->thread))
			continue;

		struct finding *finding =
			rule_breach(run, victim_subject(vcpu->thread), percent_of(vcpu));

		if (!finding)
			continue;
		rule_trace_disturbance(run, finding, vcpu->interrupted.recent,
				       run->rule->above / 100 * TICK_NS);
		add_up(run, finding, vcpu);
	}
}

static enum verdict judge(struct rule_run *run, struct finding *finding)
{
	const struct thread *thread = victim_of(run, finding);

	if (!thread || !thread->vcpu)
		return VERDICT_EXITED;
	finding->value = percent_of(thread->vcpu);
	add_up(run, finding, thread->vcpu);
	if (!victim_matches(run, thread))
		return VERDICT_CLEAR;
	if (!vcpu_is_certain(&run->view->host->vcpus, thread->vcpu))
		return VERDICT_UNKNOWN;
	return finding->value < clear_threshold(run->rule) || finding->value == 0 ? VERDICT_CLEAR
										  : VERDICT_HOLD;
}

static void conclude(const struct rule_run *run, const struct finding *finding,
		     struct evidence *evidence)
{
	name_interrupts(evidence->texts, run->view, &((struct account *) finding->own)->tally,
			&evidence->interrupts);
}

static void describe(const struct rule_run *run, const struct finding *finding,
		     struct evidence *evidence)
{
	victim_describe(run, finding, evidence);
	conclude(run, finding, evidence);
}

static const struct option_row keys[] = {
	RULE_ABOVE(UNIT_PERCENT, "20%"),
	RULE_BELOW(UNIT_PERCENT),
	RULE_COMMON_KEYS("2s", "2s", "warning"),
	VICTIM_KEYS,
	RULE_KEYS_END,
};

/* Interrupts cost much to trace, so a rule that is on by default does not ask for them. */
const struct rule_kind vcpu_interrupts_rule = {
	.name = "vcpu_interrupts",
	.keys = { keys, .size = sizeof(struct rule) },
	.topics = TOPIC_SWITCHES | TOPIC_PROCESSES,
	.unit = UNIT_PERCENT,
	.evidence = EVIDENCE_INTERRUPTS,
	.scan = scan,
	.judge = judge,
	.describe = describe,
	.conclude = conclude,
	.rides_along = victim_rule_is_general,
};
