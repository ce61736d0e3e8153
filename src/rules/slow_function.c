/* slow_function: a call, open or just returned, has lasted too long. One alert for each call. */
#include "src/alerts/record.h"
#include "src/session.h"
#include "src/util/text.h"

#include <inttypes.h>

static void prepare(struct alert_set *set)
{
	struct interest *interest = &set->alerts->session->host->model.interest;

	interest->long_call = MIN(interest->long_call, (int64_t) set->rule->above);
}

/* A function with no name goes by its address. For g_free(). */
static char *label_of(const struct session *session, const struct callstack *stack,
		      const struct frame *frame)
{
	const char *name = session_function_name(session, stack, frame);

	return name ? g_strdup(name) : g_strdup_printf("0x%" PRIx64, frame->function);
}

/* An exit may have been lost since the call began. */
static bool is_in_doubt(const struct host *host, int64_t entered)
{
	return host->sched.losses.user_space.until > entered;
}

/* Whether an outer call of the same function has the alert already. */
static bool is_recursion(const struct host *host, const struct callstack *stack, uint32_t level,
			 const struct frame *frame)
{
	const struct frame *outer;

	for (uint32_t i = 0; i < level && (outer = callstack_frame(stack, i)); i++)
		if (outer->function == frame->function && outer->named == frame->named &&
		    outer->entered <= frame->entered && !is_in_doubt(host, outer->entered))
			return true;
	return false;
}

static struct subject subject_of(const struct callstack *stack, uint32_t level,
				 const struct frame *frame)
{
	return (struct subject){ stack->origin.tid, level, frame->entered };
}

static void consider(struct alert_set *set, const struct callstack *stack, uint32_t level,
		     const struct frame *frame, int64_t until)
{
	const struct session *session = set->alerts->session;
	const struct subject subject = subject_of(stack, level, frame);
	const double length = (double) (until - frame->entered);

	if (length <= set->rule->above)
		return;
	if (!alert_find(set, subject)) {
		g_autofree char *label = label_of(session, stack, frame);

		if (is_in_doubt(session->host, frame->entered) ||
		    !rule_glob_matches(set->rule->function, label) ||
		    !rule_glob_matches(set->rule->comm,
				       stack->thread ? comm_string(&stack->thread->comm).text
						     : NULL) ||
		    is_recursion(session->host, stack, level, frame))
			return;
	}

	struct alert *alert = alert_breach(set, subject, length);

	if (alert) {
		alert->since = frame->entered;
		alert->origin = stack->origin;
	}
}

static const struct callstack *stack_of(const struct alert_set *set, const struct alert *alert)
{
	return callstacks_find(&set->alerts->session->host->callstacks, &alert->origin);
}

static const struct frame *open_frame(const struct alert_set *set, const struct alert *alert)
{
	const struct callstack *stack = stack_of(set, alert);
	const struct frame *frame = stack ? callstack_frame(stack, alert->subject.level) : NULL;

	return frame && frame->entered == alert->subject.instance ? frame : NULL;
}

/* Only a call that was still short at the last tick can be newly slow at this one. */
static void scan_newly_slow(struct alert_set *set, const struct host *host)
{
	const int64_t earliest = set->last_time - (int64_t) set->rule->above;

	for (const GList *link = host->callstacks.by_change.tail; link; link = link->prev) {
		const struct callstack *stack = link->data;
		const struct frame *frame;

		if (stack->changed_at < earliest - TICK_NS)
			break;
		for (uint32_t level = 0; (frame = callstack_frame(stack, level)); level++)
			if (frame->entered >= earliest)
				consider(set, stack, level, frame, host->model.now);
	}
}

static void scan(struct alert_set *set)
{
	const struct host *host = set->alerts->session->host;
	const GArray *ended = host->callstacks.ended;

	for (const GList *link = set->open.head; link; link = link->next) {
		const struct alert *alert = link->data;

		if (open_frame(set, alert) && !is_in_doubt(host, alert->since))
			alert_breach(set, alert->subject,
				     (double) (host->model.now - alert->since));
	}
	for (guint i = 0; i < ended->len; i++) {
		const struct ended_call *call = &g_array_index(ended, struct ended_call, i);
		const struct callstack *stack = callstacks_find(&host->callstacks, &call->origin);
		struct alert *alert =
			stack ? alert_find(set, subject_of(stack, call->level, &call->frame))
			      : NULL;

		if (alert_is_firing(alert))
			alert->value = alert->peak =
				(double) (call->returned - call->frame.entered);
		else if (stack)
			consider(set, stack, call->level, &call->frame, call->returned);
	}
	scan_newly_slow(set, host);
}

static enum verdict judge(struct alert_set *set, struct alert *alert)
{
	const struct callstack *stack = stack_of(set, alert);

	if (open_frame(set, alert))
		return VERDICT_UNKNOWN;
	if (!stack)
		return VERDICT_LOST;
	if (stack->abandoned_at < alert->since + (int64_t) alert->peak ||
	    stack->abandoned_depth <= alert->subject.level)
		return VERDICT_CLEAR;
	return stack->fast && is_in_doubt(set->alerts->session->host, alert->since)
		       ? VERDICT_LOST
		       : VERDICT_EXITED;
}

/* Splits the call's time by what the kernel's trace says the thread was doing. */
static void put_split(struct alert_set *set, struct alert *alert, json_t *record)
{
	const struct host *host = set->alerts->session->host;
	const struct callstack *stack = stack_of(set, alert);
	const struct thread *thread = stack ? stack->thread : NULL;
	const int64_t until = alert->since + (int64_t) alert->peak;
	const int64_t from = MIN(MAX(alert->since, host->model.history.start), until);
	struct time_split ns = { 0 };

	if (thread)
		status_split(&host->sched, thread, from, until, &ns);

	const int64_t waiting = ns.wait;

	json_put(record, "call_ns", json_integer(until - alert->since));
	json_put(record, "run_ns", thread ? json_integer(ns.run) : json_null());
	json_put(record, "wait_ns", thread ? json_integer(waiting) : json_null());
	json_put(record, "blocked_ns", thread ? json_integer(ns.blocked) : json_null());
}

static void describe(struct alert_set *set, struct alert *alert, json_t *record, GString *subject,
		     GString *summary)
{
	const struct session *session = set->alerts->session;
	const struct callstack *stack = stack_of(set, alert);
	const bool open = open_frame(set, alert);
	const int64_t inside = alert->since + (int64_t) alert->value - !open;
	json_t *frames = record_stack(session, stack, inside);
	const json_t *frame = json_array_get(frames, alert->subject.level);
	const char *label = json_get_text(frame, "function", json_get_text(frame, "address", "?"));

	text_append_printable(subject, label);
	g_string_append(subject, " in ");
	if (stack->thread) {
		record_put_thread(record, session, stack->thread);
		phrase_thread(subject, session, stack->thread);
	} else {
		json_put(record, "tid", json_integer(stack->origin.tid));
		json_put(record, "pid", json_id(stack->origin.pid));
		g_string_append_printf(subject, "thread %" PRId32, stack->origin.tid);
	}
	json_put(record, "function", json_string(label));
	json_put(record, "stack", frames);
	put_split(set, alert, record);
	g_string_printf(summary, "%s %s %s", subject->str, open ? "has lasted" : "lasted",
			units_duration((int64_t) alert->value).text);
	if (stack->thread)
		g_string_append_printf(
			summary, ": %s running, %s waiting for a CPU, %s blocked",
			units_duration(json_get_integer(record, "run_ns", 0)).text,
			units_duration(json_get_integer(record, "wait_ns", 0)).text,
			units_duration(json_get_integer(record, "blocked_ns", 0)).text);
}

const struct rule_kind slow_function_rule = {
	.name = "slow_function",
	.at_end = true,
	.keys = TAKES_FUNCTION | TAKES_COMM,
	.threshold_unit = UNIT_DURATION,
	.value_unit = UNIT_DURATION,
	.event_kinds = CALL_EVENT_KINDS,
	.defaults = { .above = 1e9, .severity = "warning" },
	.scan = scan,
	.judge = judge,
	.describe = describe,
	.conclude = put_split,
	.prepare = prepare,
};
