/* vcpu_stall and run_queue_latency: one wait for a CPU, open or just ended, is too long. */
#include "src/rules/victim.h"

static int64_t lowest_threshold(const struct rule *rule)
{
	return (int64_t) (rule->below != OPTION_UNSET ? rule->below : rule->above);
}

static void want_vcpu_waits(const struct rule *rule, struct interest *interest)
{
	interest->long_vcpu_wait = MIN(interest->long_vcpu_wait, lowest_threshold(rule));
	rule_want_history(rule, interest);
}

static void want_all_waits(const struct rule *rule, struct interest *interest)
{
	interest->long_wait = MIN(interest->long_wait, lowest_threshold(rule));
	rule_want_history(rule, interest);
}

/* A wait that goes on is seen again at the next tick, when its alert may have the guest's name. */
static bool can_bide(const struct rule_run *run, const struct wait *wait)
{
	const struct vcpu *vcpu = wait->thread->vcpu;

	return wait->open && vcpu && run->now % TICK_NS == 0 &&
	       facts_await_guest(&run->view->host->facts, wait->thread, vcpu->found_at);
}

static void consider(struct rule_run *run, const struct wait *wait)
{
	const struct subject subject = victim_subject(wait->thread);
	struct finding *finding = findings_find(&run->findings, subject);
	const double threshold = rule_threshold(run->rule, finding);
	double length = (double) (wait->to - wait->from);
	struct suspects suspects;

	if (length <= threshold || (!finding && can_bide(run, wait)) ||
	    !victim_matches(run, wait->thread))
		return;
	if (suspects_filter(&suspects, run))
		length = (double) victim_counted_wait(run, wait->thread, wait->from, wait->to,
						      &suspects.filter);
	if (length <= threshold || !(finding = rule_breach(run, subject, length)))
		return;
	if (!finding->firing)
		finding->since = MIN(finding->since, wait->from);
	finding->until = MAX(finding->until, wait->to);
	victim_blame(run, finding, wait->thread, wait->from, wait->to);
}

static void scan_vcpus(struct rule_run *run)
{
	struct wait wait;

	for (size_t cursor = 0; waits_next(&run->view->host->sched, &cursor, &wait);)
		if (thread_was_vcpu(wait.thread, wait.to))
			consider(run, &wait);
}

static void scan_all(struct rule_run *run)
{
	struct wait wait;

	for (size_t cursor = 0; waits_next(&run->view->host->sched, &cursor, &wait);)
		consider(run, &wait);
}

/* How long it has been waiting now; 0 if it is not. */
static double open_wait(struct status status)
{
	return state_is_waiting(status.state) ? (double) (status.to - status.from) : 0;
}

static enum verdict judge(struct rule_run *run, struct finding *finding)
{
	const struct host *host = run->view->host;
	const struct thread *thread = victim_of(run, finding);

	if (!thread || thread->state == THREAD_EXITED)
		return VERDICT_EXITED;
	victim_settle_blame(run, finding, thread);

	const struct status status = status_now(&host->sched, thread);
	const struct cpu *cpu = model_cpu(&host->model, status.cpu);

	if (status.state == THREAD_UNKNOWN || (cpu && loss_log_covers(&cpu->losses, run->now)))
		return VERDICT_UNKNOWN;
	finding->value = open_wait(status);
	return VERDICT_CLEAR;
}

static void describe(const struct rule_run *run, const struct finding *finding,
		     struct evidence *evidence)
{
	const struct status status = status_now(&run->view->host->sched, victim_of(run, finding));

	victim_describe(run, finding, evidence);
	evidence->wait.length = (int64_t) finding->value;
	evidence->wait.open = status.to == finding->until && open_wait(status) >= finding->value;
}

static void conclude(const struct rule_run *run, const struct finding *finding,
		     struct evidence *evidence)
{
	(void) run;
	evidence->wait.length = (int64_t) finding->peak;
}

static const struct option_row stall_keys[] = {
	RULE_ABOVE(UNIT_DURATION, "250ms"),
	RULE_BELOW(UNIT_DURATION),
	RULE_COMMON_KEYS("0", "2s", "critical"),
	VICTIM_KEYS,
	SUSPECT_KEYS,
	RULE_KEYS_END,
};

const struct rule_kind vcpu_stall_rule = {
	.name = "vcpu_stall",
	.keys = { stall_keys, .size = sizeof(struct rule) },
	.at_end = true,
	.topics = TOPICS_OF_GUESTS,
	.unit = UNIT_DURATION,
	.evidence = EVIDENCE_WAIT,
	.scan = scan_vcpus,
	.judge = judge,
	.describe = describe,
	.conclude = conclude,
	.blame_rest = victim_blame_rest,
	.want = want_vcpu_waits,
};

static const struct option_row latency_keys[] = {
	RULE_ABOVE(UNIT_DURATION, NULL),
	RULE_BELOW(UNIT_DURATION),
	RULE_COMMON_KEYS("0", "2s", "warning"),
	VICTIM_KEYS,
	SUSPECT_KEYS,
	RULE_SELECTOR(comm, SELECT_THREADS),
	RULE_KEYS_END,
};

const struct rule_kind run_queue_latency_rule = {
	.name = "run_queue_latency",
	.keys = { latency_keys, .size = sizeof(struct rule) },
	.at_end = true,
	.topics = TOPICS_OF_SCHEDULER,
	.unit = UNIT_DURATION,
	.evidence = EVIDENCE_WAIT,
	.scan = scan_all,
	.judge = judge,
	.describe = describe,
	.conclude = conclude,
	.blame_rest = victim_blame_rest,
	.want = want_all_waits,
};
