#include "src/alerts/record.h"

#include "src/session.h"
#include "src/util/text.h"

#include <inttypes.h>

#define ID_LENGTH 16
#define PHRASE_CPU_LIMIT 4

static const struct {
	const char *name;
	double scale;
} value_units[] = {
	[UNIT_DURATION] = { "ms", 1e-6 },
	[UNIT_PERCENT] = { "percent", 1 },
	[UNIT_RATE] = { "per_second", 1 },
	[UNIT_COUNT] = { "events", 1 },
};

static json_t *json_value(const struct rule *rule, double value)
{
	return json_rounded(value * value_units[rule->kind->value_unit].scale);
}

static json_t *json_alert_id(const struct alert_set *set, const struct alert *alert)
{
	const struct alerts *alerts = set->alerts;
	g_autofree char *identity =
		g_strdup_printf("%s\n%s\n%s\n%" PRId32 "\n%" PRIu32 "\n%" PRId64, set->rule->name,
				alerts->session ? alerts->host_name : alerts->health->url,
				alerts->session ? alerts->session_name : "", alert->subject.tid,
				alert->subject.level, alert->since);
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1);

	return json_stringn(digest, ID_LENGTH);
}

static void put_blame(json_t *record, const struct alert_set *set, struct alert *alert)
{
	const bool by_switches = set->rule->kind->value_unit == UNIT_RATE;
	json_t *cpus = json_array();

	for (int32_t cpu = 0; cpu < CPU_LIMIT; cpu++)
		if ((cpu_set_next(&alert->blame.cpus, cpu - 1) == cpu))
			json_array_append_new(cpus, json_integer(cpu));
	json_put(record, "cpus", cpus);
	json_put(record, "cause", json_text(culprit_kind_name(blame_cause(&alert->blame))));
	json_put(record, "culprits",
		 record_culprits(set->alerts->session, &alert->blame,
				 by_switches ? "switches" : "held_ns"));
}

json_t *record_firing(struct alert_set *set, struct alert *alert)
{
	const struct rule *rule = set->rule;
	GString *subject = g_string_new(NULL);
	g_autoptr(GString) summary = g_string_new(NULL);
	json_t *record = json_pack(
		"{si ss so ss ss ss ss so so so so sn sn sn sn sn so so ss}", "version",
		RECORD_VERSION, "type", "alert", "id", json_alert_id(set, alert), "rule",
		rule->kind->name, "name", rule->name, "state", "firing", "severity", rule->severity,
		"time", json_time(set->alerts->now), "since", json_time(alert->since), "host",
		json_text(set->alerts->host_name), "session", json_text(set->alerts->session_name),
		"vm", "vm_pid", "vcpu", "tid", "cpus", "value", json_value(rule, alert->value),
		"threshold", json_value(rule, alert->threshold), "unit",
		value_units[rule->kind->value_unit].name);

	put_blame(record, set, alert);
	rule->kind->describe(set, alert, record, subject, summary);
	json_put(record, "summary", json_text(summary->str));
	alert->subject_text = g_string_free(subject, FALSE);
	return record;
}

static void phrase_peak(GString *out, const struct rule *rule, double peak)
{
	if (peak <= 0)
		return;
	if (rule->kind->value_unit == UNIT_DURATION)
		g_string_append_printf(out, "; at worst %s", units_duration((int64_t) peak).text);
	else if (rule->kind->value_unit == UNIT_PERCENT)
		g_string_append_printf(out, "; at worst %.0f%%", peak);
	else if (rule->kind->value_unit == UNIT_RATE)
		g_string_append_printf(out, "; at worst %.0f/s", peak);
	else
		g_string_append_printf(out, "; %.0f events in all", peak);
}

static const char *phrase_for(const char *reason)
{
	if (!strcmp(reason, "source_ended"))
		return "is no longer seen";
	return strcmp(reason, "rule_removed") ? reason : "is no longer judged";
}

json_t *record_resolved(struct alert_set *set, struct alert *alert, const char *reason)
{
	const int64_t duration = MAX(0, set->alerts->now - alert->since);
	json_t *record = json_deep_copy(alert->record);
	g_autoptr(GString) summary = g_string_new(NULL);

	g_string_printf(summary, "%s %s after %s", alert->subject_text, phrase_for(reason),
			units_duration(duration).text);
	phrase_peak(summary, set->rule, alert->peak);
	json_put(record, "state", json_string("resolved"));
	json_put(record, "time", json_time(set->alerts->now));
	json_put(record, "value", json_value(set->rule, alert->value));
	json_put(record, "summary", json_text(summary->str));
	json_put(record, "peak", json_value(set->rule, alert->peak));
	json_put(record, "duration_ns", json_integer(duration));
	json_put(record, "reason", json_string(reason));
	put_blame(record, set, alert);
	if (set->rule->kind->conclude)
		set->rule->kind->conclude(set, alert, record);
	return record;
}

void record_put_vcpu(json_t *record, const struct session *session, const struct vcpu *vcpu)
{
	g_autofree char *guest = session_guest_name(session, guest_pid(vcpu->guest));

	json_put(record, "vm", json_text(guest));
	json_put(record, "vm_pid", json_id(guest_pid(vcpu->guest)));
	json_put(record, "vcpu", json_id(vcpu->index));
	json_put(record, "tid", json_integer(vcpu->tid));
}

void record_put_thread(json_t *record, const struct session *session, const struct thread *thread)
{
	if (thread->vcpu)
		record_put_vcpu(record, session, thread->vcpu);
	json_put(record, "tid", json_integer(thread->tid));
	json_put(record, "pid", json_id(thread->pid));
	json_put(record, "comm", json_comm(thread->comm));
	if (thread->stack && thread->stack->depth)
		json_put(record, "stack",
			 record_stack(session, thread->stack, session->host->model.now));
}

json_t *record_stack(const struct session *session, const struct callstack *stack, int64_t time)
{
	struct frame frames[STACK_DEPTH_LIMIT];
	const size_t depth = callstack_at(stack, time, frames);
	json_t *list = json_array();

	for (size_t i = 0; i < depth; i++) {
		const char *name = session_function_name(session, stack, &frames[i]);
		json_t *address = frames[i].named ? json_null()
						  : json_sprintf("0x%" PRIx64, frames[i].function);

		json_array_append_new(list, json_pack("{so so}", "address", address, "function",
						      json_text(name)));
	}
	return list;
}

json_t *record_culprits(const struct session *session, struct blame *blame, const char *amount_key)
{
	json_t *list = json_array();

	blame_rank(blame);
	for (size_t i = 0; i < MIN(blame->count, RECORD_CULPRIT_LIMIT); i++) {
		const struct culprit *culprit = &blame->culprits[i];
		const bool in_guest = culprit->is_vcpu || culprit->kind == CULPRIT_SAME_VM;
		g_autofree char *guest =
			in_guest ? session_guest_name(session, culprit->pid) : NULL;

		json_array_append_new(
			list, json_pack("{si so so ss so so sI}", "tid", culprit->tid, "pid",
					json_id(culprit->pid), "comm", json_comm(culprit->comm),
					"kind", culprit_kind_name(culprit->kind), "vm",
					json_text(guest), "vcpu", json_id(culprit->vcpu),
					amount_key, (json_int_t) culprit->amount));
	}
	return list;
}

static void phrase_task(GString *out, struct comm comm, int32_t tid)
{
	text_append_printable(out, comm.text[0] ? comm_string(&comm).text : "a thread");
	g_string_append_printf(out, " (%" PRId32 ")", tid);
}

static void phrase_vcpu(GString *out, const struct session *session, int32_t pid, int32_t index,
			int32_t tid)
{
	g_autofree char *guest = session_guest_name(session, pid);

	text_append_printable(out, guest ? guest : "an unknown guest's");
	g_string_append(out, " vCPU");
	if (index != ID_UNKNOWN)
		g_string_append_printf(out, " %" PRId32, index);
	if (index == ID_UNKNOWN || !guest)
		g_string_append_printf(out, " (thread %" PRId32 ")", tid);
}

void phrase_thread(GString *out, const struct session *session, const struct thread *thread)
{
	if (thread->vcpu)
		phrase_vcpu(out, session, thread->pid, thread->vcpu->index, thread->tid);
	else
		phrase_task(out, thread->comm, thread->tid);
}

void phrase_culprit(GString *out, const struct session *session, const struct culprit *culprit)
{
	if (culprit->is_vcpu)
		phrase_vcpu(out, session, culprit->pid, culprit->vcpu, culprit->tid);
	else
		phrase_task(out, culprit->comm, culprit->tid);
}

void phrase_cpus(GString *out, const struct blame *blame)
{
	g_autoptr(GString) list = g_string_new(NULL);
	int count = 0;

	for (int32_t cpu = 0; cpu < CPU_LIMIT; cpu++)
		if ((cpu_set_next(&blame->cpus, cpu - 1) == cpu) && count++ < PHRASE_CPU_LIMIT)
			g_string_append_printf(list, "%s%" PRId32, list->len ? ", " : "", cpu);
	if (count == 0)
		g_string_append(out, "a CPU");
	else if (count > PHRASE_CPU_LIMIT)
		g_string_append_printf(out, "%d CPUs", count);
	else
		g_string_append_printf(out, "CPU%s %s", count > 1 ? "s" : "", list->str);
}

void phrase_holder(GString *out, const struct session *session, const struct blame *blame)
{
	const enum culprit_kind cause = blame_cause(blame);

	if (cause == CULPRIT_IDLE_CPU) {
		g_string_append(out,
				"; the CPU was idle, so suspect a cgroup quota or slow wake-ups");
		return;
	}
	for (size_t i = 0; i < blame->count; i++) {
		const struct culprit *culprit = &blame->culprits[i];

		if (culprit->kind != cause)
			continue;
		g_string_append(out, "; ");
		phrase_culprit(out, session, culprit);
		g_string_append(out, culprit->amount < blame->by_kind[cause] / 3 * 2
					     ? " and others held it"
					     : " held it");
		return;
	}
	g_string_append(out, "; who held it is not known");
}
