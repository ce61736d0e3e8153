/* The questions about a range of time: switches and vcpus. */
#include "providers/explain/indexing.h"
#include "src/query/query.h"
#include "src/render/inside.h"
#include "src/rules/inside.h"
#include "src/util/table.h"

static bool answer_switches(const struct query *query, json_t *answer, struct failure *failure)
{
	const struct host *host = query->view->host;
	const struct cpu *only = query->cpu == ID_UNKNOWN ? NULL : query_cpu(query, failure);
	uint64_t total = 0;

	if (!only && query->cpu != ID_UNKNOWN)
		return false;

	json_t *cpus = json_array();

	for (int32_t id = 0; id < host->model.cpu_count; id++) {
		if (!host->model.cpus[id] || (only && id != query->cpu))
			continue;

		const uint64_t count =
			running_switches(host->model.cpus[id], query->from, query->to);

		json_array_append_new(
			cpus, json_pack("{si sI}", "cpu", id, "switches", (json_int_t) count));
		total += count;
	}
	json_put(answer, "cpu", json_id(query->cpu));
	json_put_count(answer, "switches", total);
	json_put(answer, "cpus", cpus);
	query_put_lossy(query, only ? &only->losses : &host->sched.losses.kernel, answer);
	return true;
}

static void print_switches(GString *out, const json_t *answer)
{
	g_autoptr(json_t) rows = json_copy(json_object_get(answer, "cpus"));

	if (json_array_size(rows) != 1)
		json_array_append_new(rows, json_pack("{ss sO}", "cpu", "all", "switches",
						      json_object_get(answer, "switches")));
	query_print_range(out, answer);
	table_append(out, "", rows, "cpu switches");
}

const struct question switches_question = {
	.name = "switches",
	.takes = PARAMETER_CPU | PARAMETER_RANGE,
	.answer = answer_switches,
	.print = print_switches,
	.is_own = true,
	.topics = TOPIC_SWITCHES,
};

static void put_modes(json_t *entry, const int64_t ns[VCPU_MODE_COUNT], bool sees_kvm)
{
	json_put(entry, "run_ns",
		 json_integer(ns[VCPU_RUNNING] + ns[VCPU_GUEST] + ns[VCPU_HYPERVISOR]));
	json_put(entry, "steal_ns", json_integer(ns[VCPU_PREEMPTED] + ns[VCPU_WAITING]));
	for (enum vcpu_mode mode = 0; mode < VCPU_MODE_COUNT; mode++) {
		const bool needs_kvm =
			mode == VCPU_GUEST || mode == VCPU_HYPERVISOR || mode == VCPU_HALTED;
		g_autofree char *key = g_strconcat(vcpu_mode_name(mode), "_ns", NULL);

		if (mode != VCPU_RUNNING)
			json_put(entry, key,
				 needs_kvm && !sees_kvm ? json_null() : json_integer(ns[mode]));
	}
}

struct vcpu_row {
	const struct vcpu *vcpu;
	const struct thread *thread; /* NULL if it has been forgotten */
	int64_t until;
	struct blame blame;
};

struct vcpu_rows {
	const struct host *host;
	GArray *each;
};

static void add_row(const struct query *query, const struct vcpu *vcpu, GArray *rows)
{
	const struct vcpu_row row = {
		.vcpu = vcpu,
		.thread =
			threads_deref(&query->view->host->model.threads, vcpu->ref, vcpu->found_at),
		.until = vcpu->thread ? query->to : MIN(query->to, vcpu->departed_at),
	};

	g_array_append_val(rows, row);
}

static void blame_rows(void *context, int64_t from, int64_t to)
{
	const struct vcpu_rows *rows = context;

	for (guint i = 0; i < rows->each->len; i++) {
		struct vcpu_row *row = &g_array_index(rows->each, struct vcpu_row, i);
		const int64_t since = MAX(from, row->vcpu->found_at), until = MIN(to, row->until);

		if (row->thread && since < until)
			interrupted_blame_waits(&rows->host->interrupts, row->thread, since, until,
						NULL, &row->blame);
	}
}

/* Releases the row's blame. `*work` is what is left for looking inside guests. */
static json_t *describe_vcpu(const struct query *query, struct vcpu_row *row, int64_t *work)
{
	const struct host *host = query->view->host;
	const struct vcpu *vcpu = row->vcpu;
	const struct thread *thread = row->thread;
	const int64_t until = row->until;
	const bool sees_exits = host->model.kinds & EVENT_BIT(EVENT_KVM_EXIT);
	json_t *entry = render_vcpu(query->view, vcpu);
	json_t *exits = sees_exits ? json_object() : json_null();
	struct exit_counts counts = { 0 };
	struct interrupt_tally tally = { 0 };
	int64_t ns[VCPU_MODE_COUNT];

	vcpu_split(&host->vcpus, vcpu, query->from, query->to, ns, &counts);
	for (size_t i = 0; i < counts.count; i++)
		json_put_count(exits, kvm_exit_name(counts.codes[i]).text, counts.exits[i]);
	put_modes(entry, ns, sees_exits && host->model.kinds & EVENT_BIT(EVENT_KVM_ENTRY));
	if (thread)
		interrupted_add(&host->interrupts, thread, query->from, until, &tally);
	json_put(entry, "interrupt_ns",
		 interrupts_are_traced(&host->interrupts) ? json_integer(tally.total)
							  : json_null());
	json_put(entry, "exits", exits);
	json_object_update_new(
		entry, render_blame(query->view, &row->blame, thread && thread_cgroup(thread)));

	g_autoptr(GStringChunk) texts = g_string_chunk_new(1);
	g_autofree struct named_inside *inside =
		thread ? inside_of_range(texts, query->view, thread, query->from, until, work)
		       : NULL;

	inside_put(entry, inside);
	return entry;
}

static bool answer_vcpus(const struct query *query, json_t *answer, struct failure *failure)
{
	const struct host *host = query->view->host;
	g_autoptr(GPtrArray) vcpus = vcpus_sorted(&host->vcpus, true);
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct vcpu_row));
	int64_t work = (int64_t) query_work(query);
	json_t *list = json_array();

	(void) failure;
	for (guint i = 0; i < vcpus->len; i++) {
		const struct vcpu *vcpu = vcpus->pdata[i];

		if (vcpu->found_at <= query->to && query_selects_guest(query, vcpu->guest) &&
		    (vcpu->thread || vcpu->departed_at > query->from))
			add_row(query, vcpu, rows);
	}
	indexing_visit(host->sched.model, query->from, query->to, blame_rows,
		       &(struct vcpu_rows){ host, rows });
	for (guint i = 0; i < rows->len; i++)
		json_array_append_new(
			list,
			describe_vcpu(query, &g_array_index(rows, struct vcpu_row, i), &work));
	json_put(answer, "vcpus", list);
	query_put_lossy(query, &host->sched.losses.kernel, answer);
	return true;
}

static json_t *row_for(const json_t *vcpu)
{
	return json_pack("{sO? sO?}", "vm", json_object_get(vcpu, "vm"), "vcpu",
			 json_object_get(vcpu, "vcpu"));
}

static void add_details(const json_t *vcpu, json_t *holders, json_t *exits)
{
	const char *reason;
	json_t *value;
	size_t i;

	json_array_foreach (json_object_get(vcpu, "culprits"), i, value) {
		json_t *row = row_for(vcpu);

		json_object_set(row, "taken_by", json_object_get(value, "comm"));
		json_object_set(row, "guest", json_object_get(value, "vm"));
		json_object_update_missing(row, value);
		json_array_append_new(holders, row);
	}
	json_object_foreach (json_object_get(vcpu, "exits"), reason, value) {
		json_t *row = row_for(vcpu);

		json_put(row, "exit", json_string(reason));
		json_object_set(row, "count", value);
		json_array_append_new(exits, row);
	}
}

static void print_quotas(GString *out, const json_t *vcpus)
{
	g_autoptr(json_t) rows = json_array();

	for (size_t i = 0; i < json_array_size(vcpus); i++)
		if (json_get_integer(json_array_get(vcpus, i), "throttled_ns", 0))
			json_array_append(rows, json_array_get(vcpus, i));
	if (json_array_size(rows))
		table_append(g_string_append_c(out, '\n'), "", rows,
			     "vm vcpu throttled_ns throttled_by");
}

static void print_guest_threads(GString *out, const json_t *vcpus)
{
	g_autoptr(json_t) rows = json_array();

	for (size_t i = 0; i < json_array_size(vcpus); i++) {
		const json_t *vcpu = json_array_get(vcpus, i);
		const json_t *threads = json_object_get(vcpu, "guest_threads");
		const json_t *clock = json_object_get(vcpu, "guest_clock");

		for (size_t j = 0; j < MIN(json_array_size(threads), NAMED_CULPRIT_LIMIT); j++) {
			json_t *row = row_for(vcpu), *thread = json_array_get(threads, j);

			json_object_set(row, "guest_thread", json_object_get(thread, "comm"));
			json_object_set(row, "clock_error_ns", json_object_get(clock, "error_ns"));
			json_object_update_missing(row, thread);
			json_array_append_new(rows, row);
		}
	}
	if (json_array_size(rows))
		table_append(g_string_append_c(out, '\n'), "", rows,
			     "vm vcpu guest_thread tid pid stolen_ns clock_error_ns");
}

static void print_vcpus(GString *out, const json_t *answer)
{
	const json_t *vcpus = json_object_get(answer, "vcpus");
	g_autoptr(json_t) holders = json_array();
	g_autoptr(json_t) exits = json_array();

	for (size_t i = 0; i < json_array_size(vcpus); i++)
		add_details(json_array_get(vcpus, i), holders, exits);
	query_print_range(out, answer);
	table_append(out, "", vcpus,
		     "vm vcpu tid run_ns guest_ns hypervisor_ns preempted_ns waiting_ns halted_ns "
		     "blocked_ns interrupt_ns");
	if (json_array_size(holders))
		table_append(g_string_append_c(out, '\n'), "", holders,
			     "vm vcpu taken_by tid kind guest held_ns");
	print_guest_threads(out, vcpus);
	print_quotas(out, vcpus);
	if (json_array_size(exits))
		table_append(g_string_append_c(out, '\n'), "", exits, "vm vcpu exit count");
}

const struct question vcpus_question = {
	.name = "vcpus",
	.takes = PARAMETER_VM | PARAMETER_RANGE,
	.answer = answer_vcpus,
	.print = print_vcpus,
	.topics = TOPICS_OF_SCHEDULER,
};
