/* trace_loss: the tracer or the relay dropped events. One alert for each run of losses. */
#include "src/rules/rule.h"

#include <inttypes.h>

struct marks {
	struct loss_totals before; /* at the end of the last alert */
	struct loss_totals seen;   /* at the last tick */
};

static const struct losses *losses_of(const struct rule_run *run)
{
	return &run->view->host->sched.losses;
}

/* A rule that is added later does not report old losses. */
static void start(struct rule_run *run)
{
	const struct marks marks = { losses_of(run)->totals, losses_of(run)->totals };

	run->state = g_memdup2(&marks, sizeof(marks));
}

static void breach(struct rule_run *run, double events)
{
	const struct host *host = run->view->host;
	struct finding *finding = rule_breach(run, (struct subject){ 0 }, events);

	for (const struct cpu *cpu = NULL; (cpu = model_next_cpu(&host->model, cpu));)
		if (cpu->losses.until > run->last_time)
			cpu_set_add(&finding->blame.cpus, cpu->id);
}

static void scan(struct rule_run *run)
{
	const struct losses *losses = losses_of(run);
	struct marks *marks = run->state;
	const bool fresh = memcmp(&marks->seen, &losses->totals, sizeof(marks->seen)) != 0;
	const double quiet = (double) (run->now - losses->reported_until);
	const double events = (double) (losses->totals.events - marks->before.events);

	marks->seen = losses->totals;
	if (!fresh && !run->findings.open.length && quiet > run->rule->clear_after)
		marks->before = losses->totals;
	else if ((fresh || quiet < 0) && (events > run->rule->above || run->rule->above == 0))
		breach(run, events);
}

static enum verdict judge(struct rule_run *run, struct finding *finding)
{
	(void) run, (void) finding;
	return VERDICT_CLEAR;
}

static void describe(const struct rule_run *run, const struct finding *finding,
		     struct evidence *evidence)
{
	const struct marks *marks = run->state;
	struct loss_totals *lost = &evidence->loss.totals;

	(void) finding;
	lost->events = marks->seen.events - marks->before.events;
	lost->packets = marks->seen.packets - marks->before.packets;
	for (size_t cause = 0; cause < LOSS_CAUSE_COUNT; cause++)
		lost->reports[cause] = marks->seen.reports[cause] - marks->before.reports[cause];
	evidence->loss.by_recorder = model_is_recorders(&run->view->host->model);
}

static void conclude(const struct rule_run *run, const struct finding *finding,
		     struct evidence *evidence)
{
	struct marks *marks = run->state;

	describe(run, finding, evidence);
	marks->before = marks->seen;
}

static const struct option_row keys[] = {
	RULE_ABOVE(UNIT_COUNT, "0"),
	RULE_COMMON_KEYS("0", "10s", "warning"),
	RULE_KEYS_END,
};

const struct rule_kind trace_loss_rule = {
	.name = "trace_loss",
	.keys = { keys, .size = sizeof(struct rule) },
	.at_end = true,
	.unit = UNIT_COUNT,
	.evidence = EVIDENCE_LOSS,
	.scan = scan,
	.judge = judge,
	.describe = describe,
	.conclude = conclude,
	.start = start,
};
