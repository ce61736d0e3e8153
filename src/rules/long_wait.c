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
	struct waits *waits = &set->alerts->session->host->waits;
	int64_t *threshold = is_for_vcpus(set) ? &waits->long_for_vcpu : &waits->long_for_thread;

	*threshold = MIN(*threshold, (int64_t) lowest_threshold(set->rule));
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
	const struct host *host = set->alerts->session->host;
	const struct waits *waits = &host->waits;

	for (guint i = 0; i < waits->ended->len; i++) {
		const struct ended_wait *wait = &g_array_index(waits->ended, struct ended_wait, i);
		const struct thread *thread = thread_table_find(&host->threads, wait->tid);

		if (thread)
			consider(set, thread, wait->from, wait->to);
	}
	for (uint32_t i = 0; i < waits->open_count; i++)
		if (status_wait_is_certain(host, waits->open[i]))
			consider(set, waits->open[i], waits->open[i]->since, host->now);
}

static enum verdict judge(struct alert_set *set, struct alert *alert)
{
	const struct host *host = set->alerts->session->host;
	const struct thread *thread = victim_of(set, alert);

	if (!thread)
		return VERDICT_EXITED;

	const struct cpu *cpu = host_cpu(host, thread->cpu);

	if (thread->state == THREAD_UNKNOWN || (cpu && loss_log_covers(&cpu->losses, host->now)) ||
	    (state_is_waiting(thread->state) && !status_wait_is_certain(host, thread)))
		return VERDICT_UNKNOWN;
	alert->value = state_is_waiting(thread->state) ? (double) (host->now - thread->since) : 0;
	return VERDICT_CLEAR;
}

/* The thread may have exited within the tick, but it is still in the table. */
static void describe(struct alert_set *set, struct alert *alert, json_t *record, GString *subject,
		     GString *summary)
{
	const struct session *session = set->alerts->session;
	const struct host *host = session->host;
	const struct thread *thread = thread_table_find(&host->threads, alert->subject.tid);
	const bool open = state_is_waiting(thread->state) &&
			  (double) (host->now - thread->since) == alert->value;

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
