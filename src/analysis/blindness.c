#include "src/analysis/blindness.h"

#include "src/rules/cgroup_choice.h"
#include "src/util/text.h"

/* A host's guests may all be idle for a moment, or start just after its trace. */
#define VCPU_GRACE_NS (5 * NS_PER_S)
/* The whole inventory is told every 5 s. */
#define INVENTORY_GRACE_NS (7 * NS_PER_S)
#define LOSS_LINGER_NS (10 * NS_PER_S)
#define WAKEUPS (EVENT_BIT(EVENT_WAKEUP) | EVENT_BIT(EVENT_WAKING))
#define ALL_TOPICS (TOPICS_OF_SCHEDULER | TOPIC_CALLS)

static const char shared_stacks[] =
	"programs in different containers have the same thread ids, so their stacks are unknown; "
	"before starting, run: lttng add-context --userspace --type=pid_ns";

/* The kernel's events that the analysis needs, the gravest lack first. */
static const struct need {
	event_set any_of;
	enum event_topic topic;
	const char *events, *consequence;
} needs[] = {
	{ EVENT_BIT(EVENT_SWITCH), TOPIC_SWITCHES, "sched_switch", "cannot fire" },
	{ WAKEUPS, TOPIC_WAITS, "sched_wakeup", "will miss waits after a wake-up" },
	{ EVENT_BIT(EVENT_WAKEUP_NEW), TOPIC_WAITS, "sched_wakeup_new",
	  "will miss each new thread's first wait" },
	{ EVENT_BIT(EVENT_MIGRATE), TOPIC_WAITS, "sched_migrate_task",
	  "cannot always tell which CPU a thread waits for, or who is to blame," },
	{ EVENT_BIT(EVENT_THREAD_DUMP) | EVENT_BIT(EVENT_THREAD_FACTS), TOPIC_PROCESSES,
	  "lttng_statedump_process_state,sched_process_fork",
	  "cannot tell which guest a thread belongs to" },
	{ EVENT_BIT(EVENT_WAKING), TOPIC_INTERRUPTS, "sched_waking", "cannot tell who wakes whom" },
};

static const struct rule_run *run_at(const struct situation *situation, guint index)
{
	const GPtrArray *runs = situation->scope->runs;

	return index < runs->len ? runs->pdata[index] : NULL;
}

static void add_rule(GPtrArray *rules, const struct rule_run *run)
{
	if (!g_ptr_array_find(rules, run->rule->kind->name, NULL))
		g_ptr_array_add(rules, (gpointer) run->rule->kind->name);
}

static GPtrArray *rules_using(const struct situation *situation, unsigned topics)
{
	GPtrArray *rules = g_ptr_array_new_null_terminated(1, NULL, TRUE);
	const struct rule_run *run;

	for (guint i = 0; (run = run_at(situation, i)); i++)
		if (run->rule->kind->topics & topics)
			add_rule(rules, run);
	return rules;
}

/* Those rules' names, for a sentence and g_free(). Empty if there are none. */
static char *name_rules_using(const struct situation *situation, unsigned topics)
{
	g_autoptr(GPtrArray) rules = rules_using(situation, topics);

	return g_strjoinv(", ", (char **) rules->pdata);
}

static char *session_word(const struct situation *situation)
{
	return text_shell_word(situation->scope->view.session_name);
}

/* How to have those kernel events. The recorder leaves out only what goes with interrupts. */
static void add_enabling(GString *out, const struct situation *situation, const char *events)
{
	if (model_is_recorders(&situation->host->model)) {
		g_string_append(out, "on the traced host, run schedwatch without --no-interrupts");
		return;
	}

	const bool named = *situation->channel && strcmp(situation->channel, "channel0") != 0;
	g_autofree char *session = session_word(situation);
	g_autofree char *channel = text_shell_word(situation->channel);

	g_string_append_printf(
		out, "on the traced host, run: lttng enable-event --kernel --session=%s%s%s %s",
		session, named ? " --channel=" : "", named ? channel : "", events);
}

/* Returns the gravest lack for those topics, or NULL, and appends the remedy for all of them. */
static const struct need *find_lack(const struct situation *situation, unsigned topics,
				    GString *remedy)
{
	g_autoptr(GString) events = g_string_new(NULL);
	const struct need *gravest = NULL;

	for (const struct need *need = needs; need < needs + G_N_ELEMENTS(needs); need++) {
		if (!(need->topic & topics) || situation->host->model.kinds & need->any_of)
			continue;
		g_string_append_printf(events, "%s%s", gravest ? "," : "", need->events);
		gravest = gravest ? gravest : need;
	}
	add_enabling(g_string_append(remedy, "for lack of events; "), situation, events->str);
	return gravest;
}

static char *find_kernel_events(const struct situation *situation, GPtrArray **rules)
{
	g_autoptr(GString) remedy = g_string_new(NULL);
	const struct need *lack = find_lack(situation, situation->scope->topics, remedy);

	if (!lack)
		return NULL;

	g_autofree char *names = name_rules_using(situation, lack->topic);

	*rules = rules_using(situation, lack->topic);
	return g_strdup_printf("%s %s %s", names, lack->consequence, remedy->str);
}

static char *find_call_events(const struct situation *situation, GPtrArray **rules)
{
	const struct call_events *calls = situation->calls;

	(void) rules;
	if (!(situation->scope->topics & TOPIC_CALLS) ||
	    situation->host->model.kinds & EVENT_BIT(EVENT_CALL_ENTRY))
		return NULL;

	g_autofree char *names = name_rules_using(situation, TOPIC_CALLS);
	g_autofree char *session = session_word(situation);
	g_autofree char *own = g_strdup_printf("%s,%s", calls->entry, calls->exit);
	g_autofree char *events = text_shell_word(
		*calls->entry ? own
			      : "lttng_ust_cyg_profile:*,lttng_ust_statedump:*,lttng_ust_lib:*");

	return g_strdup_printf("%s cannot fire until a program's calls are traced; on the traced "
			       "host, run: lttng enable-event --userspace --session=%s %s",
			       names, session, events);
}

/* The recorder and the inventory know a vCPU whatever its name, so with them there simply are none.
 */
static char *find_no_vcpus(const struct situation *situation, GPtrArray **rules)
{
	const struct host *host = situation->host;
	const bool waited = situation->scope->view.health &&
			    host->model.now - host->model.began >= VCPU_GRACE_NS;

	(void) rules;
	if (!(situation->ending || waited) || !(situation->scope->topics & TOPIC_VCPUS) ||
	    !(host->model.kinds & EVENT_BIT(EVENT_SWITCH)) || !host->model.used_events ||
	    host->vcpus.present.length || host->vcpus.departed.length ||
	    host->model.cgroups.listed.length || model_is_recorders(&host->model) ||
	    situation->scope->view.member->was_guest)
		return NULL;

	g_autofree char *names = name_rules_using(situation, TOPIC_VCPUS);

	return g_strdup_printf(
		"no vCPU was found, so %s cannot fire; if there are guests, start "
		"QEMU with -name NAME,debug-threads=on or trace the kernel's "
		"kvm_userspace_exit event, and if not, set enabled = no for those rules",
		names);
}

static char *find_unknown_guests(const struct situation *situation, GPtrArray **rules)
{
	const GList *newest = situation->host->vcpus.present.tail;
	const struct vcpu *vcpu = newest ? newest->data : NULL;

	(void) rules;
	if (!vcpu || guest_pid(vcpu->guest) != ID_UNKNOWN ||
	    situation->host->model.now - vcpu->found_at < BLINDNESS_GRACE_NS ||
	    !(situation->host->model.kinds & EVENT_BIT(EVENT_THREAD_DUMP)))
		return NULL;

	g_autofree char *session = session_word(situation);

	return g_strdup_printf("the statedump was missed, so vCPUs cannot be grouped into guests; "
			       "use --from-start, or on the traced host run: lttng regenerate "
			       "statedump --session=%s",
			       session);
}

static char *find_stop(const struct situation *situation, GPtrArray **rules)
{
	const struct host *host = situation->host;

	(void) rules;
	if (!losses_stopped(&host->sched) ||
	    host->model.now - host->sched.losses.stopped_at < BLINDNESS_GRACE_NS)
		return NULL;

	g_autofree char *session = session_word(situation);

	return g_strdup_printf("tracing was stopped, so nothing is seen; on the traced host, run: "
			       "lttng start %s",
			       session);
}

static char *find_silent_cpu(const struct situation *situation, GPtrArray **rules)
{
	const int32_t cpu = waits_silent_cpu(&situation->host->sched, BLINDNESS_GRACE_NS);

	(void) rules;
	if (cpu == ID_UNKNOWN)
		return NULL;
	return g_strdup_printf("threads are woken on CPU %d, which no event has come from, so "
			       "waits for it are unknown; check that its stream is there, and that "
			       "no filter leaves it out",
			       cpu);
}

static char *find_loss(const struct situation *situation, GPtrArray **rules)
{
	const int64_t until = situation->host->sched.losses.reported_until;

	(void) rules;
	if (!until || situation->host->model.now - until >= LOSS_LINGER_NS)
		return NULL;
	return g_strdup("events were lost, and what happened meanwhile is unknown; the trace_loss "
			"rule gives the cause and the remedy");
}

static char *find_unattributed_calls(const struct situation *situation, GPtrArray **rules)
{
	(void) rules;
	if (!situation->host->callstacks.unattributed ||
	    situation->host->model.kinds & EVENT_BIT(EVENT_SWITCH))
		return NULL;

	g_autofree char *session = session_word(situation);

	return g_strdup_printf("calls do not say which thread made them; before starting, run: "
			       "lttng add-context --userspace --session=%s --type=vpid --type=vtid "
			       "--type=pid_ns",
			       session);
}

static char *find_no_inventory(const struct situation *situation, GPtrArray **rules)
{
	const struct model *model = &situation->host->model;
	const struct rule_run *run;

	if (model->cgroups.listed.length || !model->used_events ||
	    (!situation->ending && model->now - model->began < INVENTORY_GRACE_NS))
		return NULL;

	g_autoptr(GPtrArray) blind = g_ptr_array_new_null_terminated(1, NULL, TRUE);

	for (guint i = 0; (run = run_at(situation, i)); i++)
		if (run->rule->cgroup &&
		    (run->rule->cgroup->wanted->len || run->rule->kind->evidence == EVIDENCE_DELAY))
			add_rule(blind, run);
	if (!blind->len)
		return NULL;

	g_autofree char *names = g_strjoinv(", ", (char **) blind->pdata);

	*rules = g_steal_pointer(&blind);
	return g_strdup_printf(
		"%s cannot fire, since the session tells of no cgroups; " INVENTORY_REMEDY, names);
}

/* Most sessions do without them on purpose, so this is a hint and no blind spot. */
static char *find_no_interrupts(const struct situation *situation, GPtrArray **rules)
{
	const struct host *host = situation->host;

	if (!(host->model.kinds & EVENT_BIT(EVENT_SWITCH)) ||
	    interrupts_are_traced(&host->interrupts))
		return NULL;

	GString *hint =
		g_string_new("interrupts are not traced, so vcpu_interrupts cannot fire and "
			     "'query why' sees less; ");

	*rules = g_ptr_array_new();
	if (!model_is_recorders(&host->model))
		g_string_append(hint, "use --interrupts or, ");
	add_enabling(hint, situation,
		     "'sched_waking,irq_handler_*,irq_softirq_e*," VECTOR_PREFIX "*'");
	return g_string_free(hint, FALSE);
}

#define COUNTER(member) .counter = offsetof(struct host, member)

/* clang-format off */
const struct blindness blindness_causes[BLINDNESS_LIMIT] = {
	{ "missing_kernel_events", .find = find_kernel_events },
	{ "missing_call_events", TOPIC_CALLS, .find = find_call_events },
	{ "no_vcpus", TOPIC_VCPUS, .find = find_no_vcpus },
	{ "unknown_guests", TOPIC_VCPUS, .find = find_unknown_guests },
	{ "stopped", ALL_TOPICS, LOG_EACH_TIME, .find = find_stop },
	{ "silent_cpu", TOPIC_WAITS, .find = find_silent_cpu },
	{ "lost_events", ALL_TOPICS, LOG_UNLESS_ALERTED, .find = find_loss },
	{ "unattributed_calls", TOPIC_CALLS, .find = find_unattributed_calls },
	{ "missing_inventory", .find = find_no_inventory },
	{ "missing_interrupts", .logging = LOG_AS_HINT, .find = find_no_interrupts },
	{ "missing_switches", TOPIC_SWITCHES, COUNTER(sched.losses.mismatches), .message =
	  "a switch came from another thread than was running, so events are missing and the time "
	  "before it is unknown; trace sched_switch with no filter or process tracker" },
	{ "shared_stacks", TOPIC_CALLS, COUNTER(callstacks.confused), .message = shared_stacks },
	{ "unmatched_exits", TOPIC_CALLS, COUNTER(callstacks.unmatched), .message =
	  "a function exit matched no innermost entry, as after a late attach, a longjmp or a loss, "
	  "or in containers traced with no pid_ns context; stacks recover by themselves, but may "
	  "lack outer frames" },
	{ "deep_stacks", TOPIC_CALLS, COUNTER(callstacks.too_deep), .message =
	  "a stack is deeper than " G_STRINGIFY(STACK_DEPTH_LIMIT) " frames; the rest are left out" },
	{ "stack_limit", TOPIC_CALLS, COUNTER(callstacks.evicted), .message =
	  "more than " G_STRINGIFY(STACK_LIMIT) " threads have stacks; the idlest are forgotten" },
	{ "wait_limit", TOPIC_WAITS, COUNTER(sched.waits.unjudged), .message =
	  "over " G_STRINGIFY(ENDED_WAIT_LIMIT) " long waits ended within 100 ms, and the rest "
	  "were not judged; raise run_queue_latency.above" },
	{ "call_limit", TOPIC_CALLS, COUNTER(callstacks.unjudged), .message =
	  "over " G_STRINGIFY(ENDED_CALL_LIMIT) " long calls ended within 100 ms, and the rest "
	  "were not judged; raise slow_function.above" },
	{ "block_limit", TOPIC_SWITCHES, COUNTER(sleeps.unjudged), .message =
	  "over " G_STRINGIFY(ENDED_BLOCK_LIMIT) " long uninterruptible sleeps ended within 100 ms, "
	  "and the rest were not judged; raise long_block.above" },
	{ "thread_limit", TOPIC_WAITS, COUNTER(model.threads.evicted), .message =
	  "there are more than " G_STRINGIFY(THREAD_LIMIT) " threads; the idlest are forgotten" },
	{ "process_limit", TOPIC_CALLS, COUNTER(processes.evicted), .message =
	  "more than " G_STRINGIFY(PROCESS_LIMIT) " processes are traced, or one has over "
	  G_STRINGIFY(OBJECTS_PER_PROCESS_LIMIT) " libraries, so some calls have no names; trace "
	  "fewer programs, as with lttng track" },
	{ "inventory_limit", TOPIC_PROCESSES, COUNTER(model.programs.evicted), .message =
	  "the inventory has more than " G_STRINGIFY(PROGRAM_LIMIT) " processes; some have no "
	  "executable or cgroup until it tells of them again" },
	{ "cgroup_limit", TOPIC_PROCESSES, COUNTER(model.cgroups.refused), .message =
	  "the inventory has more than " G_STRINGIFY(CGROUP_LIMIT) " cgroups, or an impossible "
	  "path, so some containers and quotas are unknown; remove the cgroups that are not in use" },
	{ "vcpu_limit", TOPIC_VCPUS, COUNTER(vcpus.refused), .message =
	  "there are more than " G_STRINGIFY(VCPU_LIMIT) " vCPUs; the rest are not followed" },
	{ "refused_events", ALL_TOPICS, COUNTER(model.refused_events), .message =
	  "events with no CPU, a CPU beyond " G_STRINGIFY(CPU_LIMIT) " or an impossible thread id "
	  "are ignored; check that the trace is sound" },
	{ "alert_limit", .hindrance = HINDRANCE_ALERT_LIMIT, .message =
	  "a rule has " G_STRINGIFY(FINDING_LIMIT) " open alerts in one session and raises no "
	  "more; narrow its globs or raise its threshold" },
	{ "unknown_programs", .hindrance = HINDRANCE_NO_OBJECT, .message =
	  "a slow call is in no program or library that the trace has listed, so it has no name to "
	  "match; trace lttng_ust_statedump:* and lttng_ust_lib:*, and after a late attach run: "
	  "lttng regenerate statedump" },
	{ "missing_symbols", .logging = LOG_ELSEWHERE, .hindrance = HINDRANCE_NO_SYMBOL, .message =
	  "a slow call has no name to match; give --sysroot a folder that holds the traced host's "
	  "binaries or their debug files" },
	{ "unknown_cgroups", .hindrance = HINDRANCE_NO_CGROUP, .message =
	  "busy threads are in no cgroup that is known, so they neither suffer delays nor cause any; "
	  "they may be too short-lived for the inventory, so use --tracer ebpf" },
	{ "jumps", .hindrance = HINDRANCE_JUMP, .message =
	  "a call seems to have been left by a longjmp, so it is judged only if it returns" },
};
/* clang-format on */

uint64_t blindness_count(const struct blindness *cause, const struct situation *situation)
{
	const struct rule_run *run;
	int64_t latest = 0;

	if (cause->counter)
		return *(const uint64_t *) ((const char *) situation->host + cause->counter);
	for (guint i = 0; (run = run_at(situation, i)); i++)
		latest = MAX(latest, run->hindered_at[cause->hindrance]);
	return (uint64_t) latest;
}

GPtrArray *blindness_rules(const struct blindness *cause, const struct situation *situation)
{
	GPtrArray *rules = rules_using(situation, cause->topics);
	const struct rule_run *run;

	for (guint i = 0; !cause->topics && (run = run_at(situation, i)); i++)
		if (run->hindered_at[cause->hindrance])
			add_rule(rules, run);
	return rules;
}

bool blindness_is_for_log(const struct blindness *cause, const struct situation *situation)
{
	const struct rule_run *run;

	for (guint i = 0; cause->logging == LOG_UNLESS_ALERTED && (run = run_at(situation, i)); i++)
		if (run->rule->kind->evidence == EVIDENCE_LOSS)
			return false;
	return cause->logging != LOG_ELSEWHERE;
}

char *blindness_of_answers(const struct situation *situation, unsigned topics)
{
	g_autoptr(GString) remedy = g_string_new(NULL);

	if (find_lack(situation, topics, remedy))
		return g_strdup_printf("parts of the answer may be unknown %s", remedy->str);
	return topics & TOPIC_CALLS && situation->host->callstacks.confused
		       ? g_strdup(shared_stacks)
		       : NULL;
}
