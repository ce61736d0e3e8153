/* long_block: one uninterruptible sleep of a vCPU, or of a thread that is named, is too long. */
#include "src/rules/causes.h"
#include "src/rules/victim.h"

/* A finding's own: its longest block so far. */
struct longest {
	int64_t from, to;
	bool open;
};

static void want(const struct rule *rule, struct interest *interest)
{
	interest->long_block = MIN(interest->long_block, (int64_t) rule->above);
	rule_want_history(rule, interest);
}

/* `comm` adds threads to the vCPUs, and the other selectors narrow both. */
static bool is_watched(const struct rule *rule, const struct view *view, const void *subject)
{
	const struct block *block = subject;

	return (thread_was_vcpu(block->thread, block->to) ||
		(rule->comm && victim_is_named(rule, block->thread))) &&
	       victim_is_placed(rule, view, block->thread);
}

static void consider(void *context, const struct block *block)
{
	struct rule_run *run = context;
	struct finding *finding = rule_takes(run, is_watched, block)
					  ? rule_breach(run, victim_subject(block->thread),
							(double) (block->to - block->from))
					  : NULL;

	if (!finding)
		return;
	if (!finding->own)
		finding->own = g_new0(struct longest, 1);
	if (!finding->firing)
		finding->since = MIN(finding->since, block->from);

	struct longest *longest = finding->own;

	finding->until = MAX(finding->until, block->to);
	if (block->to - block->from >= longest->to - longest->from)
		*longest = (struct longest){ block->from, block->to, block->open };
}

static void scan(struct rule_run *run)
{
	sleeps_visit_blocks(&run->view->host->sleeps, (int64_t) run->rule->above, consider, run);
}

static enum verdict judge(struct rule_run *run, struct finding *finding)
{
	const struct host *host = run->view->host;
	const struct thread *thread = victim_of(run, finding);
	const struct longest *longest = finding->own;

	if (!thread || thread->state == THREAD_EXITED)
		return VERDICT_EXITED;

	const struct status status = status_now(&host->sched, thread);

	if (status.state == THREAD_UNKNOWN ||
	    (status.state == THREAD_BLOCKED && sleeps_in_doubt(&host->sleeps, status.from) &&
	     status.from <= longest->to))
		return VERDICT_UNKNOWN;
	finding->value = 0;
	/* It has been woken from that very block, and is yet to run. */
	return status.state == THREAD_WOKEN && status.from == longest->to ? VERDICT_HOLD
									  : VERDICT_CLEAR;
}

static void conclude(const struct rule_run *run, const struct finding *finding,
		     struct evidence *evidence)
{
	const struct longest *longest = finding->own;
	const struct why_request request = { victim_of(run, finding), longest->from, longest->to,
					     .work = RULE_WHY_WORK };

	evidence->wait.length = longest->to - longest->from;
	evidence->wait.open = longest->open;
	if (request.thread)
		evidence->causes =
			name_causes(evidence->texts, run->view, &request, RECORD_CAUSE_LIMIT, NULL);
}

/* The kernel's frames go on from those of the program, where both are traced. */
static void describe(const struct rule_run *run, const struct finding *finding,
		     struct evidence *evidence)
{
	const struct longest *longest = finding->own;
	const struct kernel_stack *stack = sleeps_stack(
		&run->view->host->sleeps, victim_of(run, finding), longest->from, longest->to);

	victim_describe(run, finding, evidence);
	conclude(run, finding, evidence);
	if (!longest->open)
		g_clear_pointer(&evidence->stack, g_array_unref);
	if (!stack)
		return;
	if (!evidence->stack)
		evidence->stack = g_array_new(FALSE, FALSE, sizeof(struct named_frame));
	name_kernel_stack(evidence->texts, run->view, stack, evidence->stack);
}

static const struct option_row keys[] = {
	RULE_ABOVE(UNIT_DURATION, "1s"),
	RULE_COMMON_KEYS("0", "0", "critical"),
	VICTIM_KEYS,
	RULE_SELECTOR(comm, SELECT_THREADS),
	RULE_KEYS_END,
};

const struct rule_kind long_block_rule = {
	.name = "long_block",
	.keys = { keys, .size = sizeof(struct rule) },
	.at_end = true,
	.rereads = true,
	.topics = TOPIC_SWITCHES | TOPIC_PROCESSES,
	.unit = UNIT_DURATION,
	.evidence = EVIDENCE_BLOCK,
	.scan = scan,
	.judge = judge,
	.describe = describe,
	.conclude = conclude,
	.rides_along = victim_rule_is_general,
	.want = want,
};
