/* vcpu_stall and run_queue_latency: one wait for a CPU, open or just ended, is too long. */
#include "src/rules/victim.h"

static bool is_for_vcpus(const struct alert_set *set)
{
	return set->rule->kind == &vcpu_stall_rule;
}

static double lowest_threshold(const struct rule *rule)
{
	return rule->below != RULE_UNSET ? rule->below : rule->above;
}

static void prepare(struct alert_set *set)
{
	struct interest *interest = &set->alerts->session->host->model.interest;
	int64_t *threshold = is_for_vcpus(set) ? &interest->long_vcpu_wait : &interest->long_wait;

	*threshold = MIN(*threshold, (int64_t) lowest_threshold(set->rule));
	interest->look_back = MAX(interest->look_back, (int64_t) set->rule->above + 2 * TICK_NS);
}

static void consider(struct alert_set *set, const struct thread *thread, int64_t from, int64_t to)
{
	const double length = (double) (to - from);

	if (length <= lowest_threshold(set->rule) || (is_for_vcpus(set) && !thread->vcpu))
		return;

	struct alert *alert = alert_find(set, victim_subject(thread));

	if (length <= alert_threshold(set, alert) || !victim_matches(set, thread) ||
	    !(alert = alert_breach(set, victim_subject(thread), length)))
		return;
	if (!alert_is_firing(alert))
		alert->since = MIN(alert->since, from);
	victim_blame(set, alert, thread, from, to);
}

static void scan(struct alert_set *set)
{
	struct wait wait;

	for (size_t cursor = 0; waits_next(&set->alerts->session->host->sched, &cursor, &wait);)
		consider(set, wait.thread, wait.from, wait.to);
}

static enum verdict judge(struct alert_set *set, struct alert *alert)
{
	const struct host *host = set->alerts->session->host;
	const struct thread *thread = victim_of(set, alert);

	if (!thread)
		return VERDICT_EXITED;

	const struct cpu *cpu = model_cpu(&host->model, thread->cpu);

	if (thread->state == THREAD_UNKNOWN ||
	    (cpu && loss_log_covers(&cpu->losses, host->model.now)) ||
	    (state_is_waiting(thread->state) &&
	     !(status_known_until(&host->sched, thread) == INT64_MAX)))
		return VERDICT_UNKNOWN;
	alert->value =
		state_is_waiting(thread->state) ? (double) (host->model.now - thread->since) : 0;
	return VERDICT_CLEAR;
}

/* The thread may have exited within the tick, but it is still in the table. */
static void describe(struct alert_set *set, struct alert *alert, json_t *record, GString *subject,
		     GString *summary)
{
	const struct session *session = set->alerts->session;
	const struct host *host = session->host;
	const struct thread *thread = threads_find(&host->model.threads, alert->subject.tid);
	const bool open = state_is_waiting(thread->state) &&
			  (double) (host->model.now - thread->since) == alert->value;

	record_put_thread(record, session, thread);
	json_put(record, "wait_ns", json_integer((json_int_t) alert->value));
	phrase_thread(subject, session, thread);
	g_string_printf(summary, "%s %s %s for ", subject->str,
			open ? "has been waiting" : "waited",
			units_duration((int64_t) alert->value).text);
	phrase_cpus(summary, &alert->blame);
	phrase_holder(summary, session, &alert->blame);
}

static void conclude(struct alert_set *set, struct alert *alert, json_t *record)
{
	(void) set;
	json_put(record, "wait_ns", json_integer((json_int_t) alert->peak));
}

const struct rule_kind vcpu_stall_rule = {
	.name = "vcpu_stall",
	.at_end = true,
	.keys = TAKES_BELOW | TAKES_VM,
	.threshold_unit = UNIT_DURATION,
	.value_unit = UNIT_DURATION,
	.event_kinds = WAIT_EVENT_KINDS,
	.defaults = { .above = 250e6, .clear_after = 2e9, .severity = "critical" },
	.scan = scan,
	.judge = judge,
	.describe = describe,
	.conclude = conclude,
	.prepare = prepare,
};

const struct rule_kind run_queue_latency_rule = {
	.name = "run_queue_latency",
	.at_end = true,
	.keys = TAKES_BELOW | TAKES_VM | TAKES_COMM,
	.threshold_unit = UNIT_DURATION,
	.value_unit = UNIT_DURATION,
	.event_kinds = WAIT_EVENT_KINDS,
	.defaults = { .above = RULE_UNSET, .clear_after = 2e9, .severity = "warning" },
	.scan = scan,
	.judge = judge,
	.describe = describe,
	.conclude = conclude,
	.prepare = prepare,
};
