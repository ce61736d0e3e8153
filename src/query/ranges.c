/* The questions about a range of time: switches, usage and vcpus. */
#include "src/alerts/record.h"
#include "src/query/question.h"
#include "src/util/table.h"

#include <inttypes.h>

#define USAGE_ROW_LIMIT 10000
#define PRINTED_ROW_LIMIT 40

static bool answer_switches(const struct query *query, json_t *answer, struct failure *failure)
{
	const struct host *host = query->session->host;
	const struct cpu *only = query->cpu == ID_UNKNOWN ? NULL : query_cpu(query, failure);
	uint64_t total = 0;

	if (!only && query->cpu != ID_UNKNOWN)
		return false;

	json_t *cpus = json_array();

	for (int32_t id = 0; id < host->cpu_count; id++) {
		if (!host->cpus[id] || (only && id != query->cpu))
			continue;

		const uint64_t count = switches_between(host->cpus[id], query->from, query->to);

		json_array_append_new(
			cpus, json_pack("{si sI}", "cpu", id, "switches", (json_int_t) count));
		total += count;
	}
	json_put(answer, "cpu", json_id(query->cpu));
	json_put_count(answer, "switches", total);
	json_put(answer, "cpus", cpus);
	query_put_lossy(query, only ? &only->losses : &host->losses.kernel, answer);
	return true;
}

static void print_range(GString *out, const json_t *answer)
{
	g_string_append_printf(out, "From %s to %s\n", json_get_text(answer, "from", ""),
			       json_get_text(answer, "to", ""));
}

static void print_switches(GString *out, const json_t *answer)
{
	g_autoptr(json_t) rows = json_copy(json_object_get(answer, "cpus"));

	if (json_array_size(rows) != 1)
		json_array_append_new(rows, json_pack("{ss sO}", "cpu", "all", "switches",
						      json_object_get(answer, "switches")));
	print_range(out, answer);
	table_append(out, "", rows, "cpu switches");
}

const struct question switches_question = {
	"switches", PARAMETER_CPU | PARAMETER_RANGE, 0, answer_switches, print_switches,
};

struct usage {
	const struct thread *thread;
	int64_t run_ns, wait_ns, blocked_ns, unknown_ns;
};

/* How much of the range is an open wait that nothing has confirmed. */
static int64_t doubtful_wait(const struct query *query, const struct thread *thread)
{
	if (!thread || !state_is_waiting(thread->state) ||
	    status_wait_is_certain(query->session->host, thread))
		return 0;
	return MAX(0, query->to - MAX(query->from, thread->since));
}

static struct usage usage_of(const struct query *query, const struct thread *thread)
{
	const int64_t doubtful = doubtful_wait(query, thread);
	int64_t ns[THREAD_STATE_COUNT];

	status_split(thread, query->from, query->to - doubtful, ns);
	return (struct usage){ thread, ns[THREAD_RUNNING], ns[THREAD_PREEMPTED] + ns[THREAD_WOKEN],
			       ns[THREAD_BLOCKED], ns[THREAD_UNKNOWN] + doubtful };
}

static gint compare_usage(gconstpointer a, gconstpointer b)
{
	const struct usage *left = a, *right = b;

	if (left->run_ns != right->run_ns)
		return left->run_ns > right->run_ns ? -1 : 1;
	return (left->wait_ns < right->wait_ns) - (left->wait_ns > right->wait_ns);
}

static bool answer_usage(const struct query *query, json_t *answer, struct failure *failure)
{
	const struct host *host = query->session->host;
	const bool all = query->tid == ID_UNKNOWN;
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct usage));
	json_t *threads = json_array();

	(void) failure;
	for (const struct thread *thread = all ? thread_table_after(&host->threads, 0)
					       : thread_table_find(&host->threads, query->tid);
	     thread; thread = all ? thread_table_after(&host->threads, thread->tid) : NULL) {
		const struct usage usage = usage_of(query, thread);

		if (!all || usage.run_ns || usage.wait_ns)
			g_array_append_val(rows, usage);
	}
	g_array_sort(rows, compare_usage);
	for (guint i = 0; i < MIN(rows->len, USAGE_ROW_LIMIT); i++) {
		const struct usage *usage = &g_array_index(rows, struct usage, i);

		json_array_append_new(threads,
				      json_pack("{si so so sI sI sI sI}", "tid", usage->thread->tid,
						"pid", json_id(usage->thread->pid), "comm",
						json_comm(thread_comm_at(usage->thread, query->to)),
						"run_ns", (json_int_t) usage->run_ns, "wait_ns",
						(json_int_t) usage->wait_ns, "blocked_ns",
						(json_int_t) usage->blocked_ns, "unknown_ns",
						(json_int_t) usage->unknown_ns));
	}
	json_put(answer, "threads", threads);
	json_put_count(answer, "omitted", rows->len - json_array_size(threads));
	query_put_lossy(query, &host->losses.kernel, answer);
	return true;
}

static void print_usage(GString *out, const json_t *answer)
{
	g_autoptr(json_t) rows = json_copy(json_object_get(answer, "threads"));
	int64_t omitted = json_get_integer(answer, "omitted", 0);

	for (; json_array_size(rows) > PRINTED_ROW_LIMIT; omitted++)
		json_array_remove(rows, json_array_size(rows) - 1);
	print_range(out, answer);
	table_append(out, "", rows, "tid pid comm run_ns wait_ns blocked_ns");
	if (omitted)
		g_string_append_printf(
			out, "%" PRId64 " more ran less; --format json lists them.\n", omitted);
}

const struct question usage_question = {
	"usage", PARAMETER_TID | PARAMETER_RANGE, 0, answer_usage, print_usage,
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
	const struct host *host = query->session->host;
	const struct thread *thread = thread_table_find(&host->threads, vcpu->tid);
	const int64_t doubtful = doubtful_wait(query, vcpu->thread);
	const int64_t until =
		vcpu->thread ? query->to - doubtful : MIN(query->to, vcpu->departed_at);
	const bool sees_exits = host->event_kinds & EVENT_BIT(EVENT_KVM_EXIT);
	json_t *entry = json_object(), *exits = sees_exits ? json_object() : json_null();
	struct exit_counts counts = { 0 };
	struct blame blame = { 0 };
	int64_t ns[VCPU_MODE_COUNT];

	vcpu_split(vcpu, query->from, query->to - doubtful, ns, &counts);
	ns[VCPU_UNKNOWN] += doubtful;
	if (thread)
		blame_waits(host, thread, MAX(query->from, vcpu->found_at), until, &blame);
	for (size_t i = 0; i < counts.count; i++)
		json_put_count(exits, kvm_exit_name(counts.codes[i]).text, counts.exits[i]);
	record_put_vcpu(entry, query->session, vcpu);
	put_modes(entry, ns, sees_exits && host->event_kinds & EVENT_BIT(EVENT_KVM_ENTRY));
	json_put(entry, "exits", exits);
	json_put(entry, "culprits", record_culprits(query->session, &blame, "held_ns"));
	return entry;
}

static bool answer_vcpus(const struct query *query, json_t *answer, struct failure *failure)
{
	const struct host *host = query->session->host;
	g_autoptr(GPtrArray) vcpus = vcpus_sorted(&host->vcpus, true);
	json_t *list = json_array();

	(void) failure;
	for (guint i = 0; i < vcpus->len; i++) {
		const struct vcpu *vcpu = vcpus->pdata[i];

		if (vcpu->found_at <= query->to &&
		    (vcpu->thread || vcpu->departed_at > query->from))
			json_array_append_new(list, describe_vcpu(query, vcpu));
	}
	json_put(answer, "vcpus", list);
	query_put_lossy(query, &host->losses.kernel, answer);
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
	print_range(out, answer);
	table_append(out, "", vcpus,
		     "vm vcpu tid run_ns guest_ns hypervisor_ns preempted_ns waiting_ns halted_ns "
		     "blocked_ns");
	if (json_array_size(holders))
		table_append(g_string_append_c(out, '\n'), "", holders,
			     "vm vcpu taken_by tid kind guest held_ns");
	if (json_array_size(exits))
		table_append(g_string_append_c(out, '\n'), "", exits, "vm vcpu exit count");
}

const struct question vcpus_question = { "vcpus", PARAMETER_RANGE, 0, answer_vcpus, print_vcpus };
