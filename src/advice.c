#include "src/advice.h"

#include "src/util/log.h"
#include "src/util/text.h"

/* Time for a session's other domain, and for a statedump, to turn up. */
#define GRACE_NS (2 * NS_PER_S)
#define WAKEUPS (EVENT_BIT(EVENT_WAKEUP) | EVENT_BIT(EVENT_WAKING))

/* Each of these returns its advice, for g_free(), or NULL if there is none to give yet. */

/* The rules that are on for this session and make use of any of `kinds`; NULL if none does. */
static char *rules_using(const struct session *session, event_set kinds)
{
	GString *names = g_string_new(NULL);

	for (guint i = 0; i < session->alerts.sets->len; i++) {
		const struct alert_set *set = session->alerts.sets->pdata[i];
		const struct rule_kind *kind = set->rule->kind;

		if (kind->event_kinds & kinds && !strstr(names->str, kind->name))
			g_string_append_printf(names, "%s%s", names->len ? ", " : "", kind->name);
	}
	return g_string_free(names, names->len == 0);
}

static char *on_kernel_events(const struct session *session)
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
		g_autofree char *rules = rules_using(session, needs[i].any_of);

		if (!rules || session->host->model.kinds & needs[i].any_of)
			continue;
		missing |= needs[i].any_of;
		g_string_append_printf(events, "%s%s", events->len ? "," : "", needs[i].events);
	}
	if (!missing)
		return NULL;

	const bool blind = missing & EVENT_BIT(EVENT_SWITCH);
	const bool named =
		*session->kernel_channel && strcmp(session->kernel_channel, "channel0") != 0;
	g_autofree char *rules =
		rules_using(session, missing & WAKEUPS && !blind ? WAKEUPS : missing);
	g_autofree char *name = text_shell_word(session->name);
	g_autofree char *channel = text_shell_word(session->kernel_channel);

	return g_strdup_printf(
		"%s %s for lack of events; on the traced host, run: lttng enable-event --kernel "
		"--session=%s%s%s %s",
		rules,
		blind		    ? "cannot fire"
		: missing & WAKEUPS ? "will miss waits after a wake-up"
				    : "cannot tell which guest a thread belongs to",
		name, named ? " --channel=" : "", named ? channel : "", events->str);
}

static char *on_call_events(const struct session *session)
{
	const struct call_events *calls = &session->monitor->config->reader.calls;
	g_autofree char *rules = rules_using(session, EVENT_BIT(EVENT_CALL_ENTRY));

	if (!rules || session->host->model.kinds & EVENT_BIT(EVENT_CALL_ENTRY))
		return NULL;

	g_autofree char *name = text_shell_word(session->name);
	g_autofree char *own = g_strdup_printf("%s,%s", calls->entry, calls->exit);
	g_autofree char *events = text_shell_word(
		*calls->entry ? own
			      : "lttng_ust_cyg_profile:*,lttng_ust_statedump:*,lttng_ust_lib:*");

	return g_strdup_printf("%s cannot fire until a program's calls are traced; on the traced "
			       "host, run: lttng enable-event --userspace --session=%s %s",
			       rules, name, events);
}

static char *on_unknown_guests(const struct session *session)
{
	const struct vcpu *vcpu = g_queue_peek_tail(&session->host->vcpus.present);

	if (!vcpu || guest_pid(vcpu->guest) != ID_UNKNOWN ||
	    session->host->model.now - vcpu->found_at < GRACE_NS ||
	    !(session->host->model.kinds & EVENT_BIT(EVENT_THREAD_DUMP)))
		return NULL;

	g_autofree char *name = text_shell_word(session->name);

	return g_strdup_printf("the statedump was missed, so vCPUs cannot be grouped into guests; "
			       "use --from-start, or on the traced host run: lttng regenerate "
			       "statedump --session=%s",
			       name);
}

static char *on_stop(const struct session *session)
{
	if (!losses_stopped(&session->host->sched) ||
	    session->host->model.now - session->host->sched.losses.stopped_at < GRACE_NS)
		return NULL;

	g_autofree char *name = text_shell_word(session->name);

	return g_strdup_printf("tracing was stopped, so nothing is seen; on the traced host, run: "
			       "lttng start %s",
			       name);
}

static char *on_unattributed_calls(const struct session *session)
{
	if (!session->host->callstacks.unattributed ||
	    session->host->model.kinds & EVENT_BIT(EVENT_SWITCH))
		return NULL;

	g_autofree char *name = text_shell_word(session->name);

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

static void say(struct session *session, size_t index, const char *advice)
{
	session->advised |= UINT32_C(1) << index;
	log_warning("%s/%s: %s", session->host_name, session->name, advice);
}

static bool was_said(const struct session *session, size_t index)
{
	return session->advised >> index & 1;
}

void advice_give(struct session *session, bool ending)
{
	static char *(*const advisers[])(const struct session *) = {
		on_kernel_events, on_call_events, on_unknown_guests, on_stop, on_unattributed_calls,
	};
	const struct host *host = session->host;

	if (session->monitor->mode == MONITOR_SILENT ||
	    (!ending && (host->model.now - session->host->model.began < GRACE_NS ||
			 host->model.now % NS_PER_S)))
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(advisers); i++) {
		/* Tracing can be stopped more than once. */
		if (advisers[i] == on_stop && !losses_stopped(&host->sched))
			session->advised &= ~(UINT32_C(1) << i);

		g_autofree char *advice = was_said(session, i) ? NULL : advisers[i](session);

		if (advice)
			say(session, i, advice);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(counters); i++) {
		const uint64_t *count =
			(const uint64_t *) ((const char *) host + counters[i].offset);

		if (*count && !was_said(session, G_N_ELEMENTS(advisers) + i))
			say(session, G_N_ELEMENTS(advisers) + i, counters[i].advice);
	}
}
