/* slow_function: a call, open or just returned, has lasted too long. One alert for each call. */
#include "src/rules/causes.h"
#include "src/rules/jumps.h"
#include "src/rules/rule.h"

#include <inttypes.h>

/* A call as a subject. */
struct call {
	const struct callstack *stack;
	const struct frame *frame;
};

/* A finding's own. A call may outlast the history, so its time is split as it goes. */
struct slow_call {
	struct event_origin origin;
	struct time_split split;
	int64_t split_until;
};

static bool is_complete(const struct rule *rule)
{
	return rule->function;
}

static void want(const struct rule *rule, struct interest *interest)
{
	interest->long_call = MIN(interest->long_call, (int64_t) rule->above);
	rule_want_history(rule, interest);
}

/* An exit may have been lost since the call began. */
static bool is_in_doubt(const struct host *host, int64_t entered)
{
	return host->sched.losses.user_space.until > entered;
}

/* Whether an outer call of the same function has the alert already. */
static bool is_recursion(const struct view *view, const struct callstack *stack, uint32_t level,
			 const struct frame *frame)
{
	const struct frame *outer;

	for (uint32_t i = 0; i < level && (outer = callstack_frame(stack, i)); i++)
		if (outer->function == frame->function && outer->named == frame->named &&
		    outer->entered <= frame->entered && !is_in_doubt(view->host, outer->entered) &&
		    !jump_may_have_left(view, stack, i))
			return true;
	return false;
}

/* A glob may be of the name in the source, of the linker's, or of an address that has none. */
static bool is_subject(const struct rule *rule, const struct view *view, const void *subject)
{
	const struct call *call = subject;
	const struct thread *thread = call->stack->thread;
	g_autofree char *label = view_function_label(view, call->stack, call->frame);

	return selector_takes(rule->comm, thread ? comm_string(&thread->comm).text : NULL, NULL) &&
	       selector_takes(rule->function, label,
			      view_function_symbol(view, call->stack, call->frame));
}

static bool wants_a_name(const struct selector *selector)
{
	for (guint i = 0; i < selector->wanted->len; i++)
		if (!g_str_has_prefix(selector->wanted->pdata[i], "0x"))
			return true;
	return false;
}

static bool call_matches(struct rule_run *run, const struct callstack *stack,
			 const struct frame *frame)
{
	if (rule_takes(run, is_subject, &(struct call){ stack, frame }))
		return true;
	if (frame->named || view_function_symbol(run->view, stack, frame) ||
	    !wants_a_name(run->rule->function) ||
	    !selector_takes(run->rule->comm,
			    stack->thread ? comm_string(&stack->thread->comm).text : NULL, NULL))
		return false;

	const bool has_object = objects_find(&run->view->host->processes, &stack->process,
					     frame->function, frame->entered);

	run->hindered_at[has_object ? HINDRANCE_NO_SYMBOL : HINDRANCE_NO_OBJECT] = run->now;
	return false;
}

/* A call that may have been left by a jump is judged if it returns. */
static bool is_wanted(struct rule_run *run, const struct callstack *stack, uint32_t level,
		      const struct frame *frame)
{
	if (is_in_doubt(run->view->host, frame->entered) || !call_matches(run, stack, frame) ||
	    is_recursion(run->view, stack, level, frame))
		return false;
	if (frame != callstack_frame(stack, level) || !jump_may_have_left(run->view, stack, level))
		return true;
	run->hindered_at[HINDRANCE_JUMP] = run->now;
	return false;
}

static struct subject subject_of(const struct callstack *stack, uint32_t level,
				 const struct frame *frame)
{
	return (struct subject){ stack->origin.tid, level, frame->entered };
}

static void consider(struct rule_run *run, const struct callstack *stack, uint32_t level,
		     const struct frame *frame, int64_t until)
{
	const struct subject subject = subject_of(stack, level, frame);
	const double length = (double) (until - frame->entered);

	if (length <= run->rule->above ||
	    (!findings_find(&run->findings, subject) && !is_wanted(run, stack, level, frame)))
		return;

	struct finding *finding = rule_breach(run, subject, length);

	if (!finding || finding->own)
		return;
	finding->since = frame->entered;
	finding->own =
		g_memdup2(&(struct slow_call){ stack->origin, .split_until = frame->entered },
			  sizeof(struct slow_call));
}

static const struct callstack *stack_of(const struct rule_run *run, const struct finding *finding)
{
	return callstacks_find(&run->view->host->callstacks,
			       &((const struct slow_call *) finding->own)->origin);
}

static const struct frame *open_frame(const struct rule_run *run, const struct finding *finding)
{
	const struct callstack *stack = stack_of(run, finding);
	const struct frame *frame = stack ? callstack_frame(stack, finding->subject.level) : NULL;

	return frame && frame->entered == finding->subject.instance ? frame : NULL;
}

/* Only a call that was still short at the last tick can be newly slow at this one. */
static void scan_newly_slow(struct rule_run *run, const struct host *host)
{
	const int64_t earliest = run->last_time - (int64_t) run->rule->above;

	for (const GList *link = host->callstacks.by_change.tail; link; link = link->prev) {
		const struct callstack *stack = link->data;
		const struct frame *frame;

		if (stack->changed_at < earliest - TICK_NS)
			break;
		for (uint32_t level = 0; (frame = callstack_frame(stack, level)); level++)
			if (frame->entered >= earliest)
				consider(run, stack, level, frame, host->model.now);
	}
}

/* Adds the call's time up to `until`, by what the kernel's trace says its thread was doing. */
static void split_call(const struct host *host, const struct thread *thread, struct slow_call *call,
		       int64_t until)
{
	const int64_t from = MAX(call->split_until, host->model.history.start);

	if (from < until)
		status_split(&host->sched, thread, from, until, &call->split);
	call->split_until = MAX(call->split_until, until);
}

/* Only the thread's present state can still be corrected. */
static void settle_split(const struct rule_run *run, const struct finding *finding)
{
	const struct callstack *stack = stack_of(run, finding);

	if (stack && stack->thread)
		split_call(run->view->host, stack->thread, finding->own,
			   MIN(stack->thread->since, finding->since + (int64_t) finding->peak));
}

static void scan(struct rule_run *run)
{
	const struct host *host = run->view->host;
	const GArray *ended = host->callstacks.ended;

	for (const GList *link = run->findings.open.head; link; link = link->next) {
		const struct finding *finding = link->data;

		if (open_frame(run, finding) && !is_in_doubt(host, finding->since))
			rule_breach(run, finding->subject,
				    (double) (host->model.now - finding->since));
	}
	for (guint i = 0; i < ended->len; i++) {
		const struct ended_call *call = &g_array_index(ended, struct ended_call, i);
		const struct callstack *stack = callstacks_find(&host->callstacks, &call->origin);
		struct finding *finding =
			stack ? findings_find(&run->findings,
					      subject_of(stack, call->level, &call->frame))
			      : NULL;

		if (finding_is_firing(finding))
			finding->value = finding->peak =
				(double) (call->returned - call->frame.entered);
		else if (stack)
			consider(run, stack, call->level, &call->frame, call->returned);
	}
	scan_newly_slow(run, host);
	for (const GList *link = run->findings.open.head; link; link = link->next) {
		struct finding *finding = link->data;

		finding->until = finding->since + (int64_t) finding->peak;
		settle_split(run, finding);
	}
}

static enum verdict judge(struct rule_run *run, struct finding *finding)
{
	const struct callstack *stack = stack_of(run, finding);

	if (open_frame(run, finding))
		return VERDICT_UNKNOWN;
	if (!stack)
		return VERDICT_LOST;
	if (stack->abandoned_at < finding->since + (int64_t) finding->peak ||
	    stack->abandoned_depth <= finding->subject.level)
		return VERDICT_CLEAR;
	return stack->shared || (stack->fast && is_in_doubt(run->view->host, finding->since))
		       ? VERDICT_LOST
		       : VERDICT_EXITED;
}

static void measure(const struct rule_run *run, const struct finding *finding,
		    struct evidence *evidence)
{
	const struct callstack *stack = stack_of(run, finding);
	struct slow_call call = *(const struct slow_call *) finding->own;

	evidence->call.length = (int64_t) finding->peak;
	evidence->call.has_split = stack && stack->thread;
	if (evidence->call.has_split) {
		const struct why_request request = { stack->thread, finding->since,
						     finding->since + evidence->call.length, true,
						     RULE_WHY_WORK };

		split_call(run->view->host, stack->thread, &call, request.to);
		evidence->causes =
			name_causes(evidence->texts, run->view, &request, RECORD_CAUSE_LIMIT, NULL);
	}
	evidence->call.split = call.split;
}

static void describe(const struct rule_run *run, const struct finding *finding,
		     struct evidence *evidence)
{
	const struct callstack *stack = stack_of(run, finding);
	const bool open = open_frame(run, finding);
	const int64_t inside = finding->since + (int64_t) finding->value - !open;
	GArray *frames = evidence->stack = name_stack(evidence->texts, run->view, stack, inside);
	const uint32_t level = finding->subject.level;

	if (stack->thread) {
		evidence->thread = name_thread(evidence->texts, run->view, stack->thread, inside);
	} else {
		evidence->thread.tid = stack->origin.tid;
		evidence->thread.pid = stack->origin.pid;
	}
	evidence->call.function =
		level < frames->len
			? named_frame_label(&g_array_index(frames, struct named_frame, level))
			: "?";
	evidence->call.level = level;
	evidence->call.open = open;
	evidence->call.within_calls = stack->thread && stack->depth;
	measure(run, finding, evidence);
}

static const struct option_row keys[] = {
	RULE_ABOVE(UNIT_DURATION, "1s"),
	RULE_COMMON_KEYS("0", "0", "warning"),
	RULE_SELECTOR(comm, SELECT_THREADS),
	RULE_SELECTOR(function, SELECT_FUNCTIONS),
	RULE_KEYS_END,
};

const struct rule_kind slow_function_rule = {
	.name = "slow_function",
	.keys = { keys, .size = sizeof(struct rule) },
	.at_end = true,
	.rereads = true,
	.topics = TOPIC_CALLS,
	.unit = UNIT_DURATION,
	.evidence = EVIDENCE_CALL,
	.scan = scan,
	.judge = judge,
	.describe = describe,
	.conclude = measure,
	.want = want,
	.is_complete = is_complete,
};
