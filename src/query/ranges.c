/* The questions about a range of time: switches, usage and vcpus. */
#include "src/query/query.h"
#include "src/util/table.h"

#include <inttypes.h>

#define USAGE_ROW_LIMIT 10000
#define PRINTED_ROW_LIMIT 40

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
	"switches",	PARAMETER_CPU | PARAMETER_RANGE, 0, answer_switches, print_switches,
	TOPIC_SWITCHES,
};

struct usage {
	const struct thread *thread;
	struct time_split ns;
};

static gint compare_usage(gconstpointer a, gconstpointer b)
{
	const struct usage *left = a, *right = b;

	if (left->ns.run != right->ns.run)
		return left->ns.run > right->ns.run ? -1 : 1;
	if (left->ns.wait != right->ns.wait)
		return left->ns.wait > right->ns.wait ? -1 : 1;
	if (left->thread->tid != right->thread->tid)
		return left->thread->tid - right->thread->tid;
	return left->thread->serial < right->thread->serial ? -1 : 1;
}

/* Each life of a tid has a row of its own. The one that is asked for has one even if it slept. */
static GArray *list_usage(const struct query *query)
{
	const struct host *host = query->view->host;
	const struct thread *asked = threads_find_at(&host->model.threads, query->tid, query->to);
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct usage));

	for (struct usage row = { 0 };
	     (row.thread = threads_next(&host->model.threads, row.thread));) {
		if (query->tid != ID_UNKNOWN && row.thread->tid != query->tid)
			continue;
		row.ns = (struct time_split){ 0 };
		status_split(&host->sched, row.thread, query->from, query->to, &row.ns);
		if (row.thread == asked || row.ns.run || row.ns.wait)
			g_array_append_val(rows, row);
	}
	g_array_sort(rows, compare_usage);
	return rows;
}

static bool answer_usage(const struct query *query, json_t *answer, struct failure *failure)
{
	g_autoptr(GArray) rows = list_usage(query);
	json_t *threads = json_array();

	(void) failure;
	for (guint i = 0; i < MIN(rows->len, USAGE_ROW_LIMIT); i++) {
		const struct usage *usage = &g_array_index(rows, struct usage, i);

		json_array_append_new(threads,
				      json_pack("{si so so sI sI sI sI}", "tid", usage->thread->tid,
						"pid", json_id(usage->thread->pid), "comm",
						json_comm(thread_comm_at(usage->thread, query->to)),
						"run_ns", (json_int_t) usage->ns.run, "wait_ns",
						(json_int_t) usage->ns.wait, "blocked_ns",
						(json_int_t) usage->ns.blocked, "unknown_ns",
						(json_int_t) usage->ns.unknown));
	}
	json_put(answer, "threads", threads);
	json_put_count(answer, "omitted", rows->len - json_array_size(threads));
	query_put_lossy(query, &query->view->host->sched.losses.kernel, answer);
	return true;
}

static void print_usage(GString *out, const json_t *answer)
{
	g_autoptr(json_t) rows = json_copy(json_object_get(answer, "threads"));
	int64_t omitted = json_get_integer(answer, "omitted", 0);

	for (; json_array_size(rows) > PRINTED_ROW_LIMIT; omitted++)
		json_array_remove(rows, json_array_size(rows) - 1);
	query_print_range(out, answer);
	table_append(out, "", rows, "tid pid comm run_ns wait_ns blocked_ns");
	if (omitted)
		g_string_append_printf(
			out, "%" PRId64 " more ran less; --format json lists them.\n", omitted);
}

const struct question usage_question = {
	"usage",     PARAMETER_TID | PARAMETER_RANGE, 0, answer_usage,
	print_usage, TOPIC_SWITCHES | TOPIC_WAITS,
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

static json_t *describe_vcpu(const struct query *query, const struct vcpu *vcpu)
{
	const struct host *host = query->view->host;
	const struct thread *thread =
		threads_deref(&host->model.threads, vcpu->ref, vcpu->found_at);
	const int64_t until = vcpu->thread ? query->to : MIN(query->to, vcpu->departed_at);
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
	json_put(entry, "culprits",
		 render_holders(query->view, thread, MAX(query->from, vcpu->found_at), until));
	return entry;
}

static bool answer_vcpus(const struct query *query, json_t *answer, struct failure *failure)
{
	const struct host *host = query->view->host;
	g_autoptr(GPtrArray) vcpus = vcpus_sorted(&host->vcpus, true);
	json_t *list = json_array();

	(void) failure;
	for (guint i = 0; i < vcpus->len; i++) {
		const struct vcpu *vcpu = vcpus->pdata[i];

		if (vcpu->found_at <= query->to && query_selects_guest(query, vcpu->guest) &&
		    (vcpu->thread || vcpu->departed_at > query->from))
			json_array_append_new(list, describe_vcpu(query, vcpu));
	}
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
	if (json_array_size(exits))
		table_append(g_string_append_c(out, '\n'), "", exits, "vm vcpu exit count");
}

const struct question vcpus_question = {
	"vcpus", PARAMETER_VM | PARAMETER_RANGE, 0, answer_vcpus, print_vcpus, TOPICS_OF_SCHEDULER,
};
