#include "providers/explain/workload.h"
#include "src/outputs/metrics/exposition.h"
#include "src/outputs/metrics/pages.h"

#include <stdio.h>

/* Of the buckets of waits. */
struct bounds {
	char texts[WAIT_BUCKET_COUNT][G_ASCII_DTOSTR_BUF_SIZE];
};

/* Where one account's samples of one family go. */
struct row {
	GString *out;
	const char *name, *labels;
	const void *figures; /* the member of the account that the family shows */
	const struct bounds *bounds;
};

static double seconds(int64_t ns)
{
	return (double) ns / 1e9;
}

static void put_with(const struct row *row, const char *key, const char *text, double value)
{
	exposition_sample_with(row->out, row->name, row->labels, key, text, value);
}

static void write_count(const struct row *row)
{
	exposition_sample(row->out, row->name, row->labels,
			  (double) *(const int64_t *) row->figures);
}

static void write_seconds(const struct row *row)
{
	exposition_sample(row->out, row->name, row->labels,
			  seconds(*(const int64_t *) row->figures));
}

static void write_states(const struct row *row)
{
	const int64_t *modes = row->figures;

	for (enum vcpu_mode mode = 0; mode < VCPU_MODE_COUNT; mode++)
		if (modes[mode])
			put_with(row, "state", vcpu_mode_name(mode), seconds(modes[mode]));
}

static void write_causes(const struct row *row)
{
	const int64_t *steal = row->figures;

	for (enum culprit_kind kind = 0; kind < CULPRIT_KIND_COUNT; kind++)
		put_with(row, "cause", cause_word(kind), seconds(steal[kind]));
}

static void write_container_waits(const struct row *row)
{
	const int64_t *waits = row->figures;

	for (enum workload_wait cause = 0; cause < WORKLOAD_WAIT_COUNT; cause++)
		put_with(row, "cause", workload_wait_name(cause), seconds(waits[cause]));
}

static void write_interrupts(const struct row *row)
{
	const struct guest_account *guest = row->figures;

	for (enum interrupt_kind kind = 0; guest->sees_interrupts && kind < INTERRUPT_KIND_COUNT;
	     kind++)
		put_with(row, "kind", interrupt_kind_name(kind), seconds(guest->interrupts[kind]));
}

static void write_waits(const struct row *row)
{
	const struct guest_account *guest = row->figures;
	int64_t count = 0;

	for (size_t i = 0; i < WAIT_BUCKET_COUNT; i++) {
		count += guest->waits[i];
		exposition_sample_with(row->out, "guest_wait_seconds_bucket", row->labels, "le",
				       row->bounds->texts[i], (double) count);
	}
	exposition_sample(row->out, "guest_wait_seconds_sum", row->labels,
			  seconds(guest->waits_ns));
	exposition_sample(row->out, "guest_wait_seconds_count", row->labels, (double) count);
}

/* Intel's and AMD's codes for one reason have one name. */
static void write_exits(const struct row *row)
{
	const struct exit_counts *exits = row->figures;
	struct kvm_exit_name names[EXIT_REASON_LIMIT];
	uint64_t sums[EXIT_REASON_LIMIT] = { 0 };

	for (size_t i = 0; i < exits->count; i++) {
		size_t first = 0;

		names[i] = kvm_exit_name(exits->codes[i]);
		while (first < i && strcmp(names[first].text, names[i].text) != 0)
			first++;
		sums[first] += exits->exits[i];
	}
	for (size_t i = 0; i < exits->count; i++)
		if (sums[i])
			put_with(row, "reason", names[i].text, (double) sums[i]);
}

static void write_cpus(const struct row *row, bool busy)
{
	const GArray *cpus = *(GArray *const *) row->figures;

	for (guint id = 0; id < cpus->len; id++) {
		const struct cpu_account *account = &g_array_index(cpus, struct cpu_account, id);
		char cpu[16];

		snprintf(cpu, sizeof(cpu), "%u", id);
		if (account->switches || account->busy)
			put_with(row, "cpu", cpu,
				 busy ? seconds(account->busy) : (double) account->switches);
	}
}

static void write_switches(const struct row *row)
{
	write_cpus(row, false);
}

static void write_busy(const struct row *row)
{
	write_cpus(row, true);
}

static void write_evictions(const struct row *row)
{
	static const char *const kinds[EVICTION_COUNT] = {
		[EVICTED_THREADS] = "thread",	 [EVICTED_STACKS] = "stack",
		[EVICTED_PROCESSES] = "process", [REFUSED_VCPUS] = "vcpu",
		[REFUSED_EVENTS] = "event",	 [REFUSED_FRAMES] = "frame",
		[REFUSED_CGROUPS] = "cgroup",
	};
	const int64_t *evictions = row->figures;

	for (size_t i = 0; i < EVICTION_COUNT; i++)
		put_with(row, "kind", kinds[i], (double) evictions[i]);
}

#define IN_SESSION(member) OF_SESSION, offsetof(struct session_account, member)
#define IN_GUEST(member) OF_GUEST, offsetof(struct guest_account, member)
#define IN_CONTAINER(member) OF_CONTAINER, offsetof(struct container_account, member)
#define IN_VCPU(member) OF_VCPU, offsetof(struct vcpu_account, member)

static const struct family {
	const char *name, *type;
	enum account_level level;
	size_t offset;
	void (*write)(const struct row *row);
	const char *help;
} families[] = {
	{ "vcpu_steal_seconds_total", "counter", IN_VCPU(steal), write_seconds,
	  "Time that the vCPU was ready to run and had no CPU." },
	{ "vcpu_state_seconds_total", "counter", IN_VCPU(modes), write_states,
	  "Time that the vCPU spent in each state." },
	{ "guest_steal_seconds_total", "counter", IN_GUEST(steal_by_kind), write_causes,
	  "Steal time of the guest's vCPUs, by what held the CPU." },
	{ "guest_caused_steal_seconds_total", "counter", IN_GUEST(caused), write_seconds,
	  "Steal time of other guests while one of this guest's vCPUs had their CPU." },
	{ "guest_interrupt_seconds_total", "counter", IN_GUEST(base), write_interrupts,
	  "Time in the host's interrupts while one of the guest's vCPUs had its CPU." },
	{ "guest_wait_seconds", "histogram", IN_GUEST(base), write_waits,
	  "Lengths of the ended waits of the guest's vCPUs for a CPU." },
	{ "guest_exits_total", "counter", IN_GUEST(exits), write_exits,
	  "Exits from the guest to the hypervisor." },
	{ "container_run_seconds_total", "counter", IN_CONTAINER(spent.run), write_seconds,
	  "Time that the threads of the container, unit or cgroup had a CPU." },
	{ "container_wait_seconds_total", "counter", IN_CONTAINER(spent.waits),
	  write_container_waits,
	  "Time that those threads waited for a CPU, by what kept them from it." },
	{ "context_switches_total", "counter", IN_SESSION(cpus), write_switches,
	  "Context switches on the CPU." },
	{ "cpu_busy_seconds_total", "counter", IN_SESSION(cpus), write_busy,
	  "Time that the CPU was known to run anything but the idle task." },
	{ "session_events_total", "counter", IN_SESSION(counts.events), write_count,
	  "Events read from the session." },
	{ "session_lost_events_total", "counter", IN_SESSION(counts.lost_events), write_count,
	  "Events that the session's tracer dropped." },
	{ "session_lost_packets_total", "counter", IN_SESSION(counts.lost_packets), write_count,
	  "Packets of the session that were overwritten or damaged." },
	{ "evictions_total", "counter", IN_SESSION(counts.evictions), write_evictions,
	  "What was forgotten or left out at one of the limits on a session's state." },
	{ "history_seconds", "gauge", IN_SESSION(history_ns), write_seconds,
	  "How far back queries can reach." },
	{ "history_bytes", "gauge", IN_SESSION(history_bytes), write_count,
	  "Memory that the history window holds." },
};

void page_host_metrics(GString *out, const struct statement *statement)
{
	struct bounds bounds = { .texts[WAIT_BUCKET_COUNT - 1] = "+Inf" };

	for (size_t i = 0; i < WAIT_BUCKET_COUNT - 1; i++)
		g_ascii_formatd(bounds.texts[i], sizeof(bounds.texts[i]), "%g",
				seconds(vcpu_wait_bounds[i]));
	for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
		const struct family *family = &families[i];
		GArray *accounts = statement->accounts[family->level];
		const size_t size = g_array_get_element_size(accounts);

		exposition_family(out, family->name, family->type, family->help);
		for (guint at = 0; at < accounts->len; at++)
			family->write(&(struct row){
				out, family->name, statement->labels[family->level]->pdata[at],
				accounts->data + at * size + family->offset, &bounds });
	}
}
