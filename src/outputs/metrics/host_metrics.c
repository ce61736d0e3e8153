#include "src/outputs/metrics/exposition.h"
#include "src/outputs/metrics/pages.h"

#include <stdio.h>

enum level {
	OF_SESSION,
	OF_GUEST,
	OF_VCPU,
};

/* Where one account's samples of one family go. */
struct row {
	GString *out;
	const char *name, *labels;
	const struct session_account *session;
	const struct guest_account *guest;
	const struct vcpu_account *vcpu;
};

static double seconds(int64_t ns)
{
	return (double) ns / 1e9;
}

static void put(const struct row *row, double value)
{
	exposition_sample(row->out, row->name, row->labels, value);
}

static void put_with(const struct row *row, const char *key, const char *text, double value)
{
	exposition_sample_with(row->out, row->name, row->labels, key, text, value);
}

static void write_steal(const struct row *row)
{
	put(row, seconds(row->vcpu->steal));
}

static void write_states(const struct row *row)
{
	for (enum vcpu_mode mode = 0; mode < VCPU_MODE_COUNT; mode++)
		if (row->vcpu->modes[mode])
			put_with(row, "state", vcpu_mode_name(mode),
				 seconds(row->vcpu->modes[mode]));
}

static void write_causes(const struct row *row)
{
	for (enum culprit_kind kind = 0; kind < CULPRIT_KIND_COUNT; kind++)
		put_with(row, "cause",
			 kind == CULPRIT_UNKNOWN ? "unknown" : culprit_kind_name(kind),
			 seconds(row->guest->steal_by_kind[kind]));
}

static void write_waits(const struct row *row)
{
	int64_t count = 0;

	for (size_t i = 0; i < WAIT_BUCKET_COUNT; i++) {
		char bound[G_ASCII_DTOSTR_BUF_SIZE] = "+Inf";

		if (i < WAIT_BUCKET_COUNT - 1)
			g_ascii_formatd(bound, sizeof(bound), "%g", seconds(vcpu_wait_bounds[i]));
		count += row->guest->waits[i];
		exposition_sample_with(row->out, "guest_wait_seconds_bucket", row->labels, "le",
				       bound, (double) count);
	}
	exposition_sample(row->out, "guest_wait_seconds_sum", row->labels,
			  seconds(row->guest->waits_ns));
	exposition_sample(row->out, "guest_wait_seconds_count", row->labels, (double) count);
}

/* Intel's and AMD's codes for one reason have one name. */
static void write_exits(const struct row *row)
{
	const struct exit_counts *exits = &row->guest->exits;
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

static void write_switches(const struct row *row)
{
	for (guint id = 0; id < row->session->switches->len; id++) {
		const int64_t switches = g_array_index(row->session->switches, int64_t, id);
		char cpu[16];

		snprintf(cpu, sizeof(cpu), "%u", id);
		if (switches)
			put_with(row, "cpu", cpu, (double) switches);
	}
}

static void write_events(const struct row *row)
{
	put(row, (double) row->session->counts.events);
}

static void write_lost_events(const struct row *row)
{
	put(row, (double) row->session->counts.lost_events);
}

static void write_lost_packets(const struct row *row)
{
	put(row, (double) row->session->counts.lost_packets);
}

static void write_evictions(const struct row *row)
{
	static const char *const kinds[EVICTION_COUNT] = {
		[EVICTED_THREADS] = "thread",	 [EVICTED_STACKS] = "stack",
		[EVICTED_PROCESSES] = "process", [REFUSED_VCPUS] = "vcpu",
		[REFUSED_EVENTS] = "event",	 [REFUSED_FRAMES] = "frame",
	};

	for (size_t i = 0; i < EVICTION_COUNT; i++)
		put_with(row, "kind", kinds[i], (double) row->session->counts.evictions[i]);
}

static void write_history_span(const struct row *row)
{
	put(row, seconds(row->session->history_ns));
}

static void write_history_size(const struct row *row)
{
	put(row, (double) row->session->history_bytes);
}

static const struct family {
	const char *name, *type;
	enum level level;
	void (*write)(const struct row *row);
	const char *help;
} families[] = {
	{ "vcpu_steal_seconds_total", "counter", OF_VCPU, write_steal,
	  "Time that the vCPU was ready to run and had no CPU." },
	{ "vcpu_state_seconds_total", "counter", OF_VCPU, write_states,
	  "Time that the vCPU spent in each state." },
	{ "guest_steal_seconds_total", "counter", OF_GUEST, write_causes,
	  "Steal time of the guest's vCPUs, by what held the CPU." },
	{ "guest_wait_seconds", "histogram", OF_GUEST, write_waits,
	  "Lengths of the ended waits of the guest's vCPUs for a CPU." },
	{ "guest_exits_total", "counter", OF_GUEST, write_exits,
	  "Exits from the guest to the hypervisor." },
	{ "context_switches_total", "counter", OF_SESSION, write_switches,
	  "Context switches on the CPU." },
	{ "session_events_total", "counter", OF_SESSION, write_events,
	  "Events read from the session." },
	{ "session_lost_events_total", "counter", OF_SESSION, write_lost_events,
	  "Events that the session's tracer dropped." },
	{ "session_lost_packets_total", "counter", OF_SESSION, write_lost_packets,
	  "Packets of the session that were overwritten or damaged." },
	{ "evictions_total", "counter", OF_SESSION, write_evictions,
	  "What was forgotten or left out at one of the limits on a session's state." },
	{ "history_seconds", "gauge", OF_SESSION, write_history_span,
	  "How far back queries can reach." },
	{ "history_bytes", "gauge", OF_SESSION, write_history_size,
	  "Memory that the history window holds." },
};

/* `accounts` are of `level`. Descends to those of the family's own. */
static void write_accounts(const struct family *family, struct row row, GTree *accounts,
			   enum level level)
{
	for (GTreeNode *node = g_tree_node_first(accounts); node; node = g_tree_node_next(node)) {
		row.labels = g_tree_node_key(node);
		if (level == OF_SESSION)
			row.session = g_tree_node_value(node);
		else if (level == OF_GUEST)
			row.guest = g_tree_node_value(node);
		else
			row.vcpu = g_tree_node_value(node);
		if (level == family->level)
			family->write(&row);
		else if (level == OF_SESSION)
			write_accounts(family, row, row.session->guests, OF_GUEST);
		else if (level == OF_GUEST)
			write_accounts(family, row, row.guest->vcpus, OF_VCPU);
	}
}

void page_host_metrics(GString *out, const struct ledger *ledger)
{
	for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
		const struct family *family = &families[i];

		exposition_family(out, family->name, family->type, family->help);
		write_accounts(family, (struct row){ .out = out, .name = family->name },
			       ledger->sessions, OF_SESSION);
	}
}
