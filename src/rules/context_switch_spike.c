/* context_switch_spike: a CPU switches far more than it usually does, and so does the host. */
#include "src/alerts/record.h"
#include "src/session.h"

#include <math.h>

/* How many ticks the baselines average over. */
#define SLOW_TICKS (60 * TICKS_PER_S)
#define FAST_TICKS (5 * TICKS_PER_S)

/* Rates are in switches per second. */
struct baseline {
	double own;   /* what this CPU is judged against; follows moved load quickly */
	double share; /* its part of the host's baseline; always slow, so that the sum holds */
	int64_t learnt_ticks;
	int64_t spiked_at;
};

struct baselines {
	int64_t ticks; /* since the first switch, without those when nothing was traced */
	int32_t count;
	struct baseline cpus[];
};

/* A CPU that first shows up now has been idle all along, unless its stream has only just begun. */
static struct baselines *baselines_for(struct alert_set *set, int32_t count)
{
	struct baselines *baselines = set->state;
	const int32_t before = baselines ? baselines->count : 0;
	const int64_t ticks = baselines ? baselines->ticks : 0;

	if (baselines && before >= count)
		return baselines;
	baselines =
		g_realloc(baselines, sizeof(*baselines) + (size_t) count * sizeof(struct baseline));
	baselines->ticks = ticks;
	baselines->count = count;
	for (int32_t id = before; id < count; id++)
		baselines->cpus[id] = (struct baseline){ .learnt_ticks = ticks };
	return set->state = baselines;
}

static void forget_newcomers(const struct alert_set *set, struct baselines *baselines)
{
	const struct host *host = set->alerts->session->host;

	for (int32_t id = 0; id < host->model.cpu_count; id++)
		if (host->model.cpus[id] && host->model.cpus[id]->joined_at > set->last_time)
			baselines->cpus[id] = (struct baseline){ 0 };
}

static double rate_of(const struct host *host, int32_t id)
{
	return host->model.cpus[id] ? (double) switches_of(&host->switches, id)->last_second : 0;
}

/* Whether the rate is only a lower bound. */
static bool is_blind(const struct host *host, int32_t id)
{
	return host->model.cpus[id] &&
	       switches_of(&host->switches, id)->blind_at > host->model.now - NS_PER_S;
}

static bool is_warm(const struct rule *rule, const struct baseline *baseline)
{
	return baseline->learnt_ticks &&
	       (double) (baseline->learnt_ticks * TICK_NS) >= rule->warmup;
}

static double host_rise(const struct rule *rule, const struct host *host,
			const struct baselines *baselines)
{
	double rise = 0;

	for (int32_t id = 0; id < host->model.cpu_count; id++) {
		const double change = rate_of(host, id) - baselines->cpus[id].share;

		/* A CPU that is still warming up may explain a rise elsewhere, but not add to it.
		 */
		rise += is_warm(rule, &baselines->cpus[id]) ? change : MIN(change, 0);
	}
	return rise;
}

static double relative_threshold(const struct rule *rule, const struct baseline *baseline,
				 double factor)
{
	return is_warm(rule, baseline) ? MAX(factor * baseline->own, rule->floor) : INFINITY;
}

static void learn(const struct rule *rule, const struct host *host, struct baselines *baselines)
{
	bool traced = baselines->ticks > 0 && !losses_stopped(&host->sched);

	for (int32_t id = 0; !baselines->ticks && id < host->model.cpu_count; id++)
		traced |= rate_of(host, id) > 0;
	baselines->ticks += traced;
	for (int32_t id = 0; traced && id < host->model.cpu_count; id++) {
		const struct cpu *cpu = host->model.cpus[id];
		struct baseline *baseline = &baselines->cpus[id];
		const double rate =
			cpu ? (double) switches_of(&host->switches, cpu->id)->last_tick *
					TICKS_PER_S
			    : 0;

		if (cpu && switches_of(&host->switches, cpu->id)->blind_at == host->model.now)
			continue;

		/* Not a spike, yet above its threshold: load has moved here. */
		const bool moved =
			rate_of(host, id) > relative_threshold(rule, baseline, rule->above);
		const int64_t ticks = ++baseline->learnt_ticks;

		baseline->own += (rate - baseline->own) /
				 (double) MIN(ticks, moved ? FAST_TICKS : SLOW_TICKS);
		baseline->share += (rate - baseline->share) / (double) MIN(ticks, SLOW_TICKS);
	}
}

static void accept_level(const struct host *host, struct baselines *baselines)
{
	for (int32_t id = 0; id < host->model.cpu_count; id++)
		if (!is_blind(host, id))
			baselines->cpus[id].own = baselines->cpus[id].share = rate_of(host, id);
}

static void breach(struct alert_set *set, struct baselines *baselines, int32_t id, double threshold)
{
	const struct host *host = set->alerts->session->host;
	struct alert *alert = alert_breach(set, (struct subject){ 0 }, rate_of(host, id));
	const int64_t before = MAX(TICK_NS, NS_PER_S - (int64_t) set->rule->pending_for);

	if (!alert_is_firing(alert) && alert->value == rate_of(host, id))
		alert->threshold = threshold;
	blame_switches(&host->model, host->model.cpus[id],
		       MAX(baselines->cpus[id].spiked_at, host->model.now - before),
		       host->model.now, &alert->blame);
	baselines->cpus[id].spiked_at = host->model.now;
}

static void scan(struct alert_set *set)
{
	const struct rule *rule = set->rule;
	const struct host *host = set->alerts->session->host;
	struct baselines *baselines = baselines_for(set, host->model.cpu_count);
	const struct alert *alert = alert_find(set, (struct subject){ 0 });
	const double factor = alert_threshold(set, alert);
	bool spiking = false;

	forget_newcomers(set, baselines);

	const double rise = host_rise(rule, host, baselines);

	for (int32_t id = 0; id < host->model.cpu_count; id++) {
		const double rate = rate_of(host, id);
		const double threshold = relative_threshold(rule, &baselines->cpus[id], factor);

		if (rate > threshold && rise >= (rate - baselines->cpus[id].own) / 2) {
			breach(set, baselines, id, threshold);
			spiking = true;
		} else if (rule->limit != RULE_UNSET && rate > rule->limit) {
			breach(set, baselines, id, rule->limit);
		}
	}
	if (!spiking)
		learn(rule, host, baselines);
	else if (alert && (double) (host->model.now - alert->since) >= rule->accept_after)
		accept_level(host, baselines);
}

static enum verdict judge(struct alert_set *set, struct alert *alert)
{
	const struct host *host = set->alerts->session->host;

	alert->value = 0;
	for (int32_t id = 0; id < host->model.cpu_count; id++) {
		if (!(cpu_set_next(&alert->blame.cpus, id - 1) == id))
			continue;
		if (is_blind(host, id))
			return VERDICT_UNKNOWN;
		alert->value = MAX(alert->value, rate_of(host, id));
	}
	return VERDICT_CLEAR;
}

static void describe(struct alert_set *set, struct alert *alert, json_t *record, GString *subject,
		     GString *summary)
{
	const struct session *session = set->alerts->session;
	const struct host *host = session->host;
	const struct baselines *baselines = set->state;
	const struct blame *blame = &alert->blame;
	int32_t worst = 0;

	while (baselines->cpus[worst].spiked_at != host->model.now ||
	       rate_of(host, worst) != alert->value)
		worst++;

	const struct baseline *baseline = &baselines->cpus[worst];
	const bool estimated =
		switches_of(&host->switches, worst)->estimated_at > host->model.now - NS_PER_S;
	const bool has_baseline = is_warm(set->rule, baseline);

	json_put(record, "baseline", has_baseline ? json_rounded(baseline->own) : json_null());
	json_put(record, "estimated", json_boolean(estimated));
	g_string_append(subject, "the switch rate of ");
	phrase_cpus(subject, blame);
	phrase_cpus(summary, blame);
	g_string_append_printf(summary, " switched %s%.0f times a second",
			       estimated ? "about " : "", alert->value);
	if (has_baseline)
		g_string_append_printf(summary, ", up from %.0f", baseline->own);
	/* Threads switch in pairs, so the runner-up is named if it is close. */
	for (size_t i = 0; i < MIN(blame->count, 2); i++) {
		if (blame->culprits[i].amount < blame->culprits[0].amount / 2)
			break;
		g_string_append(summary, i ? " and " : "; led by ");
		phrase_culprit(summary, session, &blame->culprits[i]);
	}
}

const struct rule_kind context_switch_spike_rule = {
	.name = "context_switch_spike",
	.keys = TAKES_BELOW | TAKES_BASELINE,
	.threshold_unit = UNIT_FACTOR,
	.value_unit = UNIT_RATE,
	.event_kinds = EVENT_BIT(EVENT_SWITCH) | EVENT_BIT(EVENT_THREAD_DUMP),
	.defaults = { .above = 4,
		      .floor = 1000,
		      .warmup = 30e9,
		      .accept_after = 600e9,
		      .pending_for = 1e9,
		      .clear_after = 2e9,
		      .severity = "warning" },
	.scan = scan,
	.judge = judge,
	.describe = describe,
};
