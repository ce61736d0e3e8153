#include "src/render/render.h"

#include "src/render/causes.h"
#include "src/render/inside.h"
#include "src/render/sentence.h"

#include <inttypes.h>

static const struct {
	const char *name;
	double scale;
} value_units[] = {
	[UNIT_DURATION] = { "ms", 1e-6 },
	[UNIT_PERCENT] = { "percent", 1 },
	[UNIT_RATE] = { "per_second", 1 },
	[UNIT_COUNT] = { "events", 1 },
};

static const char *const reasons[] = {
	[RESOLVED_RECOVERED] = "recovered",
	[RESOLVED_EXITED] = "exited",
	[RESOLVED_SOURCE_ENDED] = "source_ended",
	[RESOLVED_RULE_REMOVED] = "rule_removed",
};

static json_t *json_value(const struct record *record, double value)
{
	return json_rounded(value * value_units[record->kind->unit].scale);
}

static json_t *json_cpus(const struct cpu_set *cpus)
{
	json_t *list = json_array();

	for (int32_t cpu = ID_UNKNOWN; (cpu = cpu_set_next(cpus, cpu)) != ID_UNKNOWN;)
		json_array_append_new(list, json_integer(cpu));
	return list;
}

static json_t *put_place(json_t *object, const struct named_thread *thread)
{
	json_put(object, "vm_uuid", json_text(thread->guest_uuid));
	json_put(object, "cgroup", json_text(thread->cgroup.path));
	json_put(object, "container", json_text(thread->cgroup.container));
	return object;
}

static json_t *json_culprit(const struct named_culprit *culprit, const char *amount_key)
{
	const struct named_thread *thread = &culprit->thread;
	json_t *object =
		json_pack("{si so so ss so so sI}", "tid", thread->tid, "pid", json_id(thread->pid),
			  "comm", json_comm(thread->comm), "kind", culprit_kind_name(culprit->kind),
			  "vm", json_text(thread->guest), "vcpu", json_id(thread->vcpu), amount_key,
			  (json_int_t) culprit->amount);

	put_place(object, thread);
	json_put(object, "executable", json_text(thread->executable));
	json_put(object, "priority",
		 thread->priority ? json_integer(thread->priority - PRIORITY_BIAS) : json_null());
	if (culprit->source.name)
		json_put(object, "source", json_text(culprit->source.name));
	return object;
}

static json_t *json_culprits(const struct named_blame *blame, const char *amount_key)
{
	json_t *list = json_array();

	for (size_t i = 0; i < blame->count; i++)
		json_array_append_new(list, json_culprit(&blame->culprits[i], amount_key));
	return list;
}

/* What only the kernel's trace knows of a thread is left out if that does not know it. */
static void put_thread(json_t *object, const struct evidence *evidence)
{
	json_put(object, "pid", json_id(evidence->thread.pid));
	if (!evidence->thread.serial)
		return;
	json_put(object, "comm", json_comm(evidence->thread.comm));
	if (evidence->stack && (evidence->kind != EVIDENCE_CALL || evidence->call.within_calls))
		json_put(object, "stack", causes_json_frames(evidence->stack));
}

static void put_call(json_t *object, const struct evidence *evidence)
{
	const struct time_split *split = &evidence->call.split;
	const bool known = evidence->call.has_split;

	put_thread(object, evidence);
	json_put(object, "function", json_text(evidence->call.function));
	if (!evidence->call.within_calls)
		json_put(object, "stack", causes_json_frames(evidence->stack));
	json_put(object, "call_ns", json_integer(evidence->call.length));
	json_put(object, "run_ns", known ? json_integer(split->run) : json_null());
	json_put(object, "wait_ns", known ? json_integer(split->wait) : json_null());
	json_put(object, "blocked_ns", known ? json_integer(split->blocked) : json_null());
}

/* Only the inventory tells of quotas, so without a cgroup they are unknown. */
static void put_throttled(json_t *object, const struct named_blame *blame, bool has_cgroup)
{
	json_put(object, "throttled_ns", has_cgroup ? json_integer(blame->throttled) : json_null());
	json_put(object, "throttled_by", json_text(blame->quota.cgroup.path));
}

static void put_evidence(json_t *object, const struct evidence *evidence)
{
	switch (evidence->kind) {
	case EVIDENCE_STEAL:
	case EVIDENCE_DELAY:
		put_thread(object, evidence);
		put_throttled(object, &evidence->blame, evidence->thread.cgroup.path);
		break;
	case EVIDENCE_WAIT:
		put_thread(object, evidence);
		put_throttled(object, &evidence->blame, evidence->thread.cgroup.path);
		json_put(object, "wait_ns", json_integer(evidence->wait.length));
		break;
	case EVIDENCE_INTERRUPTS:
		put_thread(object, evidence);
		json_put(object, "source", json_text(evidence->interrupts.sources[0].source.name));
		json_put(object, "sources", causes_json_sources(&evidence->interrupts));
		break;
	case EVIDENCE_BLOCK:
		json_put(object, "stack", json_null());
		put_thread(object, evidence);
		json_put(object, "blocked_ns", json_integer(evidence->wait.length));
		break;
	case EVIDENCE_SPIKE:
		json_put(object, "baseline",
			 evidence->spike.baseline < 0 ? json_null()
						      : json_rounded(evidence->spike.baseline));
		json_put(object, "estimated", json_boolean(evidence->spike.estimated));
		causes_put_churn(object, &evidence->spike.churn);
		break;
	case EVIDENCE_CALL:
		put_call(object, evidence);
		break;
	case EVIDENCE_LOSS:
		json_put_count(object, "lost_events", evidence->loss.totals.events);
		json_put_count(object, "lost_packets", evidence->loss.totals.packets);
		if (!evidence->loss.totals.events)
			json_put(object, "value", json_null());
		break;
	case EVIDENCE_OUTAGE:
	case EVIDENCE_LAG:
		json_put(object, "url", json_text(evidence->source.url));
		break;
	}
}

static json_t *put_boot(json_t *object, const char *boot)
{
	if (boot)
		json_put(object, "boot", json_string(boot));
	return object;
}

static void put_resolution(json_t *object, const struct record *record)
{
	json_put(object, "duration_ns", json_integer(MAX(0, record->time - record->since)));
	json_put(object, "ended", record->ended ? json_time(record->ended) : json_null());
	json_put(object, "lasted_ns",
		 record->ended ? json_integer(record->ended - record->since) : json_null());
	json_put(object, "reason", json_string(reasons[record->resolution]));
}

/* It ended while nobody watched, so the figures stay those that it fired with. */
static json_t *render_closed(const struct record *record)
{
	json_t *object = json_copy(record->fired->told);
	g_autofree char *summary = sentence_of(record);

	json_put(object, "state", json_string("resolved"));
	json_put(object, "time", json_time(record->time));
	json_put(object, "late", json_false());
	json_put(object, "summary", json_text(summary));
	json_object_set(object, "peak", json_object_get(object, "value"));
	put_resolution(object, record);
	return object;
}

json_t *render_record(const struct record *record)
{
	if (record->told || record->subject)
		return record->told ? json_copy(record->told) : render_closed(record);

	const struct evidence *evidence = &record->evidence;
	const struct named_thread *thread = &evidence->thread;
	g_autofree char *summary = sentence_of(record);
	/* clang-format off */
	json_t *object = json_pack("{si ss ss ss ss ss ss so so so so so so so so so so so ss so so}",
		"version", RECORD_VERSION,
		"type", "alert",
		"id", record->id,
		"rule", record->kind->name,
		"name", record->name,
		"state", record->fired ? "resolved" : "firing",
		"severity", severity_name(record->severity),
		"time", json_time(record->time),
		"since", json_time(record->since),
		"host", json_text(record->host),
		"session", json_text(record->session),
		"vm", json_text(thread->guest),
		"vm_pid", json_id(thread->is_vcpu ? thread->pid : ID_UNKNOWN),
		"vcpu", json_id(thread->vcpu),
		"tid", json_id(thread->tid),
		"cpus", json_cpus(&evidence->blame.cpus),
		"value", json_value(record, record->value),
		"threshold", json_value(record, record->threshold),
		"unit", value_units[record->kind->unit].name,
		"cause", json_text(culprit_kind_name(evidence->blame.cause)),
		"culprits", json_culprits(&evidence->blame,
					  evidence->kind == EVIDENCE_SPIKE ? "switches" : "held_ns"));
	/* clang-format on */

	put_boot(put_place(object, thread), record->boot);
	put_evidence(object, evidence);
	if (thread->is_vcpu && evidence_is_about_scheduling(evidence->kind))
		inside_put(object, evidence->inside);
	if (evidence->causes)
		json_put(object, "causes", causes_json(evidence->causes));
	json_put(object, "summary", json_text(summary));
	if (record->incident)
		json_put(object, "incident",
			 json_pack("{ss+ ss+}", "svg", record->incident, INCIDENT_SVG, "trace",
				   record->incident, INCIDENT_TRACE));
	json_put(object, "late", json_boolean(record->late));
	if (record->fired) {
		json_put(object, "peak", json_value(record, record->peak));
		put_resolution(object, record);
	}
	return object;
}

GHashTable *render_fields(json_t *object)
{
	GHashTable *fields = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	const json_t *culprit = json_array_get(json_object_get(object, "culprits"), 0);
	const char *key;
	json_t *value;

	json_object_foreach (object, key, value) {
		if (json_string_length(value))
			g_hash_table_insert(fields, g_strdup(key),
					    g_strdup(json_string_value(value)));
		else if (json_is_number(value))
			g_hash_table_insert(fields, g_strdup(key),
					    g_strdup_printf("%.15g", json_number_value(value)));
	}
	if (!culprit)
		return fields;
	g_hash_table_insert(fields, g_strdup("culprit"),
			    g_strdup(json_get_text(culprit, "comm", "")));
	g_hash_table_insert(fields, g_strdup("culprit_tid"),
			    g_strdup_printf("%" PRId64, json_get_integer(culprit, "tid", 0)));
	return fields;
}

size_t render_firing(json_t *array, const struct scope *scope, bool current, size_t limit)
{
	g_autoptr(GPtrArray) records = scope_list_firing(scope, current);

	for (guint i = 0; i < MIN(records->len, limit); i++)
		json_array_append_new(array, render_record(records->pdata[i]));
	return records->len;
}

json_t *render_session(const struct view *view)
{
	return put_boot(json_pack("{so so}", "host", json_text(view->host_name), "session",
				  json_text(view->session_name)),
			view->boot);
}

char *render_host_label(const json_t *object)
{
	return view_host_label(json_get_text(object, "host", NULL),
			       json_get_text(object, "boot", NULL));
}

char *render_cgroup_label(const json_t *object)
{
	const char *container = json_get_text(object, "container", NULL);

	if (!container)
		return g_strdup(json_get_text(object, "cgroup", "?"));
	return strlen(container) >= CONTAINER_ID_LENGTH && !strchr(container, '.')
		       ? g_strndup(container, SHORT_ID_LENGTH)
		       : g_strdup(container);
}

char *render_culprit_label(const json_t *culprit, bool by_cgroup)
{
	const int64_t index = json_get_integer(culprit, "vcpu", ID_UNKNOWN);
	const char *guest = json_get_text(culprit, "vm", NULL);
	const char *comm = json_get_text(culprit, "comm", "a thread");
	g_autofree char *cgroup = render_cgroup_label(culprit);

	if (guest && index != ID_UNKNOWN)
		return g_strdup_printf("%s vCPU %" PRId64, guest, index);
	if (by_cgroup && strcmp(json_get_text(culprit, "cgroup", "/"), "/") != 0)
		return g_strdup_printf("%s (%s)", cgroup, comm);
	return g_strdup_printf("%s (%" PRId64 ")", comm, json_get_integer(culprit, "tid", 0));
}

json_t *render_cgroup(json_t *object, const struct cgroup *cgroup)
{
	json_put(object, "cgroup", json_text(cgroup ? cgroup->path : NULL));
	json_put(object, "container", json_text(cgroup ? cgroup->container : NULL));
	return object;
}

json_t *render_vcpu(const struct view *view, const struct vcpu *vcpu)
{
	const char *guest = view_guest_name(view, vcpu->guest);
	const struct thread *thread =
		threads_deref(&view->host->model.threads, vcpu->ref, vcpu->found_at);
	json_t *object = json_pack("{so so so si so}", "vm", json_text(guest), "vm_pid",
				   json_id(guest_pid(vcpu->guest)), "vcpu", json_id(vcpu->index),
				   "tid", vcpu->tid, "vm_uuid", json_text(guest_uuid(vcpu->guest)));

	return render_cgroup(object, thread ? thread_cgroup(thread) : NULL);
}

json_t *render_blame(const struct view *view, struct blame *blame, bool has_cgroup)
{
	g_autoptr(GStringChunk) texts = g_string_chunk_new(1);
	struct named_blame named;

	name_blame(texts, view, blame, &named);
	blame_release(blame);

	json_t *object = json_pack("{so}", "culprits", json_culprits(&named, "held_ns"));

	put_throttled(object, &named, has_cgroup);
	return object;
}

json_t *render_waits(const struct view *view, const struct thread *victim, int64_t from, int64_t to)
{
	struct blame blame = { 0 };

	if (victim)
		interrupted_blame_waits(&view->host->interrupts, victim, from, to, NULL, &blame);
	return render_blame(view, &blame, victim && thread_cgroup(victim));
}

json_t *render_stack(const struct view *view, const struct callstack *stack, int64_t time)
{
	g_autoptr(GStringChunk) texts = g_string_chunk_new(1);
	g_autoptr(GArray) frames = name_stack(texts, view, stack, time);

	return causes_json_frames(frames);
}

static json_t *summarize_cpus(const struct model *model)
{
	json_t *cpus = json_array();

	for (const struct cpu *cpu = NULL; (cpu = model_next_cpu(model, cpu));)
		if (cpu->switches)
			json_array_append_new(cpus,
					      json_pack("{si sI si}", "cpu", cpu->id, "switches",
							(json_int_t) cpu->switches, "tid",
							cpu->running.last_tid));
	return cpus;
}

static json_t *summarize_vcpus(const struct view *view)
{
	g_autoptr(GPtrArray) vcpus = vcpus_sorted(&view->host->vcpus, true);
	json_t *list = json_array();

	for (guint i = 0; i < vcpus->len; i++) {
		const struct vcpu_totals totals = vcpu_totals(&view->host->vcpus, vcpus->pdata[i]);
		json_t *entry = render_vcpu(view, vcpus->pdata[i]);

		json_put(entry, "run_ns", json_integer(totals.run_ns));
		json_put(entry, "steal_ns", json_integer(totals.steal_ns));
		json_put_count(entry, "slices", totals.slices);
		json_array_append_new(list, entry);
	}
	return list;
}

json_t *render_summary(const struct view *view)
{
	const struct model *model = &view->host->model;
	const struct loss_totals *lost = &view->host->sched.losses.totals;
	json_t *object = json_pack("{si ss}", "version", RECORD_VERSION, "type", "summary");

	json_object_update_new(object, render_session(view));
	json_put(object, "reader", json_text(view->reader));
	json_put(object, "from", model->began ? json_time(model->began) : json_null());
	json_put(object, "to", model->began ? json_time(model->now) : json_null());
	json_put_count(object, "events", model->trace_events);
	json_put_count(object, "lost_events", lost->events);
	json_put_count(object, "lost_packets", lost->packets);
	json_put_count(object, "evicted_threads", model->threads.evicted);
	json_put(object, "cpus", summarize_cpus(model));
	json_put(object, "vcpus", summarize_vcpus(view));
	return object;
}
