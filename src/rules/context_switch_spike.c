/* context_switch_spike: a CPU switches far more than it usually does, and so does the host. */
#include "src/rules/causes.h"
#include "src/rules/rule.h"

#include <math.h>

/* How many ticks the baselines average over. */
#define SLOW_TICKS (60 * TICKS_PER_S)
#define FAST_TICKS (5 * TICKS_PER_S)

/* Rates are in switches per second. */
struct spike_rule {
	struct rule rule; /* `above` and `below` are factors */
	double floor, limit;
	double warmup, accept_after;
};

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
static struct baselines *baselines_for(struct rule_run *run, int32_t count)
{
	struct baselines *baselines = run->state;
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
	return run->state = baselines;
}

static void forget_newcomers(const struct rule_run *run, struct baselines *baselines)
{
	const struct host *host = run->view->host;

	for (int32_t id = 0; id < host->model.cpu_count; id++)
		if (host->model.cpus[id] && host->model.cpus[id]->joined_at > run->last_time)
			baselines->cpus[id] = (struct baseline){ 0 };
}

static double rate_of(const struct host *host, int32_t id)
{
	return (double) switches_of(&host->switches, id)->last_second;
}

static bool is_warm(const struct spike_rule *rule, const struct baseline *baseline)
{
	return baseline->learnt_ticks &&
	       (double) (baseline->learnt_ticks * TICK_NS) >= rule->warmup;
}

static double host_rise(const struct spike_rule *rule, const struct host *host,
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

static double relative_threshold(const struct spike_rule *rule, const struct baseline *baseline,
				 double factor)
{
	return is_warm(rule, baseline) ? MAX(factor * baseline->own, rule->floor) : INFINITY;
}

static void learn(const struct spike_rule *rule, const struct host *host,
		  struct baselines *baselines)
{
	bool traced = baselines->ticks > 0 && !losses_stopped(&host->sched);

	for (int32_t id = 0; !baselines->ticks && id < host->model.cpu_count; id++)
		traced |= rate_of(host, id) > 0;
	baselines->ticks += traced;
	for (int32_t id = 0; traced && id < host->model.cpu_count; id++) {
		const struct cpu_switches *counts = switches_of(&host->switches, id);
		struct baseline *baseline = &baselines->cpus[id];
		const double rate = (double) counts->last_tick * TICKS_PER_S;

		if (counts->blind_at == host->model.now)
			continue;

		/* Not a spike, yet above its threshold: load has moved here. */
		const bool moved =
			rate_of(host, id) > relative_threshold(rule, baseline, rule->rule.above);
		const int64_t ticks = ++baseline->learnt_ticks;

		baseline->own += (rate - baseline->own) /
				 (double) MIN(ticks, moved ? FAST_TICKS : SLOW_TICKS);
		baseline->share += (rate - baseline->share) / (double) MIN(ticks, SLOW_TICKS);
	}
}

static void accept_level(const struct host *host, struct baselines *baselines)
{
	for (int32_t id = 0; id < host->model.cpu_count; id++)
		if (!switches_are_blind(&host->switches, id))
			baselines->cpus[id].own = baselines->cpus[id].share = rate_of(host, id);
}

static void breach(struct rule_run *run, struct baselines *baselines, int32_t id, double threshold)
{
	const struct host *host = run->view->host;
	struct finding *finding = rule_breach(run, (struct subject){ 0 }, rate_of(host, id));
	const int64_t before = MAX(TICK_NS, NS_PER_S - (int64_t) run->rule->pending_for);

	if (!finding_is_firing(finding) && finding->value == rate_of(host, id))
		finding->threshold = threshold;
	rule_trace_disturbance(run, finding, switches_of(&host->switches, id)->recent,
			       threshold / TICKS_PER_S);
	blame_switches(&host->model, host->model.cpus[id],
		       MAX(baselines->cpus[id].spiked_at, host->model.now - before),
		       host->model.now, &finding->blame);
	baselines->cpus[id].spiked_at = host->model.now;
}

static void scan(struct rule_run *run)
{
	const struct spike_rule *rule = (const struct spike_rule *) run->rule;
	const struct host *host = run->view->host;
	struct baselines *baselines = baselines_for(run, host->model.cpu_count);
	const struct finding *finding = findings_find(&run->findings, (struct subject){ 0 });
	const double factor = rule_threshold(run->rule, finding);
	bool spiking = false;

	forget_newcomers(run, baselines);

	const double rise = host_rise(rule, host, baselines);

	for (int32_t id = 0; id < host->model.cpu_count; id++) {
		const double rate = rate_of(host, id);
		const double threshold = relative_threshold(rule, &baselines->cpus[id], factor);

		if (rate > threshold && rise >= (rate - baselines->cpus[id].own) / 2) {
			breach(run, baselines, id, threshold);
			spiking = true;
		} else if (rule->limit != OPTION_UNSET && rate > rule->limit) {
			breach(run, baselines, id, rule->limit);
		}
	}
	if (!spiking)
		learn(rule, host, baselines);
	else if (finding && (double) (host->model.now - finding->since) >= rule->accept_after)
		accept_level(host, baselines);
}

static enum verdict judge(struct rule_run *run, struct finding *finding)
{
	const struct host *host = run->view->host;

	finding->value = 0;
	for (int32_t id = ID_UNKNOWN;
	     (id = cpu_set_next(&finding->blame.cpus, id)) != ID_UNKNOWN;) {
		if (switches_are_blind(&host->switches, id))
			return VERDICT_UNKNOWN;
		finding->value = MAX(finding->value, rate_of(host, id));
	}
	return VERDICT_CLEAR;
}

static void describe(const struct rule_run *run, const struct finding *finding,
		     struct evidence *evidence)
{
	const struct host *host = run->view->host;
	const struct baseline *baselines = ((const struct baselines *) run->state)->cpus;
	int32_t worst = 0;

	while (baselines[worst].spiked_at != run->now || rate_of(host, worst) != finding->value)
		worst++;
	evidence->spike.baseline = is_warm((const struct spike_rule *) run->rule, &baselines[worst])
					   ? baselines[worst].own
					   : -1;
	evidence->spike.estimated =
		switches_of(&host->switches, worst)->estimated_at > run->now - NS_PER_S;
	name_churn(evidence->texts, run->view, host->model.cpus[worst], &evidence->spike.churn);
}

static const struct option_row keys[] = {
	RULE_ABOVE(UNIT_FACTOR, "4x"),
	RULE_BELOW(UNIT_FACTOR),
	RULE_COMMON_KEYS("1s", "2s", "warning"),
	RULE_QUANTITY("floor", struct spike_rule, floor, UNIT_RATE, "1000/s"),
	RULE_QUANTITY("limit", struct spike_rule, limit, UNIT_RATE, NULL),
	RULE_QUANTITY("warmup", struct spike_rule, warmup, UNIT_DURATION, "30s"),
	RULE_QUANTITY("accept_after", struct spike_rule, accept_after, UNIT_DURATION, "10min"),
	RULE_KEYS_END,
};

const struct rule_kind context_switch_spike_rule = {
	.name = "context_switch_spike",
	.keys = { keys, .size = sizeof(struct spike_rule) },
	.topics = TOPIC_SWITCHES | TOPIC_PROCESSES,
	.unit = UNIT_RATE,
	.evidence = EVIDENCE_SPIKE,
	.scan = scan,
	.judge = judge,
	.describe = describe,
};
