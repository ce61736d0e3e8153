#include "src/analysis/advice.h"

#include "src/util/log.h"
#include "src/util/text.h"

/* Time for a session's other domain, and for a statedump, to turn up. */
#define GRACE_NS (2 * NS_PER_S)
#define WAKEUPS (EVENT_BIT(EVENT_WAKEUP) | EVENT_BIT(EVENT_WAKING))

/* What advice is drawn from. */
struct situation {
	const struct scope *scope;
	const struct host *host;
	const char *channel;
	const struct call_events *calls;
};

/* Each of these returns its advice, for g_free(), or NULL if there is none to give yet. */

/* The rules that are on for this session and make use of any of `kinds`; NULL if none does. */
static char *rules_using(const struct situation *situation, event_set kinds)
{
	GString *names = g_string_new(NULL);

	for (guint i = 0; i < situation->scope->runs->len; i++) {
		const struct rule_run *run = situation->scope->runs->pdata[i];
		const struct rule_kind *kind = run->rule->kind;

		if (event_kinds_on(kind->topics) & kinds && !strstr(names->str, kind->name))
			g_string_append_printf(names, "%s%s", names->len ? ", " : "", kind->name);
	}
	return g_string_free(names, names->len == 0);
}

static char *on_kernel_events(const struct situation *situation)
{
	static const struct {
		event_set any_of;
		const char *events;
	} needs[] = {
		{ EVENT_BIT(EVENT_SWITCH), "sched_switch" },
		{ WAKEUPS, "sched_wakeup,sched_wakeup_new,sched_migrate_task" },
		{ EVENT_BIT(EVENT_THREAD_DUMP),
		  "lttng_statedump_process_state,sched_process_fork" },
	};
	g_autoptr(GString) events = g_string_new(NULL);
	event_set missing = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(needs); i++) {
		g_autofree char *rules = rules_using(situation, needs[i].any_of);

		if (!rules || situation->host->model.kinds & needs[i].any_of)
			continue;
		missing |= needs[i].any_of;
		g_string_append_printf(events, "%s%s", events->len ? "," : "", needs[i].events);
	}
	if (!missing)
		return NULL;

	const bool blind = missing & EVENT_BIT(EVENT_SWITCH);
	const bool named = *situation->channel && strcmp(situation->channel, "channel0") != 0;
	g_autofree char *rules =
		rules_using(situation, missing & WAKEUPS && !blind ? WAKEUPS : missing);
	g_autofree char *name = text_shell_word(situation->scope->view.session_name);
	g_autofree char *channel = text_shell_word(situation->channel);

	return g_strdup_printf(
		"%s %s for lack of events; on the traced host, run: lttng enable-event --kernel "
		"--session=%s%s%s %s",
		rules,
		blind		    ? "cannot fire"
		: missing & WAKEUPS ? "will miss waits after a wake-up"
				    : "cannot tell which guest a thread belongs to",
		name, named ? " --channel=" : "", named ? channel : "", events->str);
}

static char *on_call_events(const struct situation *situation)
{
	const struct call_events *calls = situation->calls;
	g_autofree char *rules = rules_using(situation, EVENT_BIT(EVENT_CALL_ENTRY));

	if (!rules || situation->host->model.kinds & EVENT_BIT(EVENT_CALL_ENTRY))
		return NULL;

	g_autofree char *name = text_shell_word(situation->scope->view.session_name);
	g_autofree char *own = g_strdup_printf("%s,%s", calls->entry, calls->exit);
	g_autofree char *events = text_shell_word(
		*calls->entry ? own
			      : "lttng_ust_cyg_profile:*,lttng_ust_statedump:*,lttng_ust_lib:*");

	return g_strdup_printf("%s cannot fire until a program's calls are traced; on the traced "
			       "host, run: lttng enable-event --userspace --session=%s %s",
			       rules, name, events);
}

static char *on_unknown_guests(const struct situation *situation)
{
	const GList *newest = situation->host->vcpus.present.tail;
	const struct vcpu *vcpu = newest ? newest->data : NULL;

	if (!vcpu || guest_pid(vcpu->guest) != ID_UNKNOWN ||
	    situation->host->model.now - vcpu->found_at < GRACE_NS ||
	    !(situation->host->model.kinds & EVENT_BIT(EVENT_THREAD_DUMP)))
		return NULL;

	g_autofree char *name = text_shell_word(situation->scope->view.session_name);

	return g_strdup_printf("the statedump was missed, so vCPUs cannot be grouped into guests; "
			       "use --from-start, or on the traced host run: lttng regenerate "
			       "statedump --session=%s",
			       name);
}

static char *on_stop(const struct situation *situation)
{
	if (!losses_stopped(&situation->host->sched) ||
	    situation->host->model.now - situation->host->sched.losses.stopped_at < GRACE_NS)
		return NULL;

	g_autofree char *name = text_shell_word(situation->scope->view.session_name);

	return g_strdup_printf("tracing was stopped, so nothing is seen; on the traced host, run: "
			       "lttng start %s",
			       name);
}

static char *on_unattributed_calls(const struct situation *situation)
{
	if (!situation->host->callstacks.unattributed ||
	    situation->host->model.kinds & EVENT_BIT(EVENT_SWITCH))
		return NULL;

	g_autofree char *name = text_shell_word(situation->scope->view.session_name);

	return g_strdup_printf("calls do not say which thread made them; before starting, run: "
			       "lttng add-context --userspace --session=%s --type=vpid --type=vtid",
			       name);
}

/* Counters that are worth one line when they first move. */
static const struct {
	size_t offset; /* in struct host */
	const char *advice;
} counters[] = {
	{ offsetof(struct host, sched.losses.mismatches),
	  "a switch came from another thread than was running, so events are missing and the time "
	  "before it is unknown; trace sched_switch with no filter or process tracker" },
	{ offsetof(struct host, callstacks.unmatched),
	  "a function exit matched no innermost entry, as after a late attach, a longjmp or a "
	  "loss; "
	  "stacks recover by themselves, but may lack outer frames" },
	{ offsetof(struct host, callstacks.too_deep),
	  "a stack is deeper than " G_STRINGIFY(
		  STACK_DEPTH_LIMIT) " frames; the rest are left out" },
	{ offsetof(struct host, callstacks.evicted),
	  "more than " G_STRINGIFY(STACK_LIMIT) " threads have stacks; the idlest are forgotten" },
	{ offsetof(struct host, sched.waits.unjudged),
	  "over " G_STRINGIFY(ENDED_WAIT_LIMIT) " long waits ended within 100 ms, and the rest "
						"were not judged; "
						"raise run_queue_latency.above" },
	{ offsetof(struct host, callstacks.unjudged),
	  "over " G_STRINGIFY(ENDED_CALL_LIMIT) " long calls ended within 100 ms, and the rest "
						"were not judged; "
						"raise slow_function.above" },
	{ offsetof(struct host, model.threads.evicted),
	  "there are more than " G_STRINGIFY(THREAD_LIMIT) " threads; the idlest are forgotten" },
	{ offsetof(struct host, vcpus.refused),
	  "there are more than " G_STRINGIFY(VCPU_LIMIT) " vCPUs; the rest are not followed" },
	{ offsetof(struct host, model.refused_events),
	  "events with no CPU, a CPU beyond " G_STRINGIFY(
		  CPU_LIMIT) " or an impossible thread id "
			     "are ignored; check that the trace is sound" },
};

static void say(struct advice *advice, const struct view *view, size_t index, const char *text)
{
	advice->given |= UINT32_C(1) << index;
	log_warning("%s/%s: %s", view->host_name, view->session_name, text);
}

static bool was_said(const struct advice *advice, size_t index)
{
	return advice->given >> index & 1;
}

void advice_give(struct advice *advice, const struct scope *scope, const struct call_events *calls,
		 bool ending)
{
	static char *(*const advisers[])(const struct situation *) = {
		on_kernel_events, on_call_events, on_unknown_guests, on_stop, on_unattributed_calls,
	};
	const struct host *host = scope->view.host;
	const struct situation situation = { scope, host, advice->kernel_channel, calls };

	if (!ending &&
	    (host->model.now - host->model.began < GRACE_NS || host->model.now % NS_PER_S))
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(advisers); i++) {
		/* Tracing can be stopped more than once. */
		if (advisers[i] == on_stop && !losses_stopped(&host->sched))
			advice->given &= ~(UINT32_C(1) << i);

		g_autofree char *text = was_said(advice, i) ? NULL : advisers[i](&situation);

		if (text)
			say(advice, &scope->view, i, text);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(counters); i++) {
		const uint64_t *count =
			(const uint64_t *) ((const char *) host + counters[i].offset);

		if (*count && !was_said(advice, G_N_ELEMENTS(advisers) + i))
			say(advice, &scope->view, G_N_ELEMENTS(advisers) + i, counters[i].advice);
	}
}
