#include "src/report/report.h"

#include "providers/event.h"
#include "src/report/sums.h"

/* The hosts' charts are many, and narrow. */
#define CHART_POINTS 200
#define HOST_CHART_POINTS 60
#define NOTABLE_CPUS 4

struct making {
	struct journal *journal;
	const struct inquiry *inquiry;
	struct period period;
	int64_t step, host_step; /* of the series; 0 for none */
	GHashTable *hosts;	 /* the objects of those chosen, by name */
	GHashTable *guests;	 /* likewise, by guest_key() */
};

static json_t *percent(int64_t part, int64_t whole)
{
	return whole > 0 ? json_rounded(100.0 * (double) part / (double) whole) : json_null();
}

static char *guest_key(const char *host, const char *name, const char *uuid)
{
	return g_strconcat(host, "\n", uuid && *uuid ? uuid : name, NULL);
}

static void add_to(json_t *object, const char *key, int64_t amount)
{
	json_put(object, key, json_integer(json_get_integer(object, key, 0) + amount));
}

/* Each point is [stolen, busy, seen], in ns. */
static json_t *series_of(const struct making *making, const struct sum *sum)
{
	const struct period period = making->period;
	const int64_t step = sum->kind == TOTAL_HOST ? making->host_step : making->step;
	json_t *points = json_array();

	for (int64_t at = period.from / step * step; at < period.to; at += step) {
		const struct total total = sums_part(
			making->journal, sum,
			(struct period){ MAX(at, period.from), MIN(at + step, period.to) });

		json_array_append_new(points,
				      json_pack("[III]", (json_int_t) total.stolen,
						(json_int_t) total.busy, (json_int_t) total.seen));
	}
	return points;
}

/* Appends an object that has its host, and its series if it is among the first `shown`. */
static json_t *add_entry(const struct making *making, json_t *list, const struct sum *sum,
			 size_t shown)
{
	json_t *entry = json_pack("{so}", "host", json_text(sum->host));

	if (making->step && json_array_size(list) < shown)
		json_put(entry, "series", series_of(making, sum));
	json_array_append_new(list, entry);
	return entry;
}

static void add_guest(const struct making *making, json_t *guests, const struct sum *sum)
{
	json_t *guest = add_entry(making, guests, sum, REPORT_WORST);

	json_put(guest, "vm", json_text(sum->name));
	json_put(guest, "vm_uuid", json_text(*sum->uuid ? sum->uuid : NULL));
	add_to(guest, "steal_ns", sum->total.stolen);
	add_to(guest, "run_ns", sum->total.busy);
	json_put(guest, "steal_percent",
		 percent(sum->total.stolen, sum->total.stolen + sum->total.busy));
	add_to(guest, "alerts", 0);
	g_hash_table_insert(making->guests, guest_key(sum->host, sum->name, sum->uuid), guest);
	g_hash_table_insert(making->hosts, sum->host, NULL);
}

static void add_host(const struct making *making, json_t *hosts, const struct sum *sum)
{
	json_t *host = add_entry(making, hosts, sum, REPORT_HOSTS);

	add_to(host, "steal_ns", sum->total.stolen);
	add_to(host, "busy_ns", sum->total.busy);
	json_put(host, "busy_percent", percent(sum->total.busy, sum->total.seen));
	add_to(host, "watched_ns",
	       journal_run(making->journal,
			   "SELECT max(ns) FROM (SELECT sum(min(last, ?3) - max(first, ?2)) AS ns"
			   " FROM coverage WHERE host = ?1 AND first < ?3 AND last > ?2 GROUP BY "
			   "session)",
			   "tii", sum->host, making->period.from * NS_PER_S,
			   making->period.to * NS_PER_S));
	add_to(host, "guests", 0);
	add_to(host, "alerts", 0);
	json_put(host, "cpus", json_array());
	g_hash_table_insert(making->hosts, sum->host, host);
}

static void add_culprit(const struct making *making, json_t *culprits, const struct sum *sum)
{
	json_t *culprit = add_entry(making, culprits, sum, REPORT_WORST);

	json_put(culprit, "name", json_text(sum->name));
	json_put(culprit, "kind", json_text(sum->kind == TOTAL_HOST_TASK ? "task" : "guest"));
	add_to(culprit, "held_ns", sum->total.stolen);
}

static void add_cpu(json_t *host, const struct sum *sum)
{
	json_t *cpu = json_object();

	add_to(cpu, "cpu", g_ascii_strtoll(sum->name, NULL, 10));
	add_to(cpu, "busy_ns", sum->total.busy);
	json_put(cpu, "busy_percent", percent(sum->total.busy, sum->total.seen));
	add_to(cpu, "steal_ns", sum->total.stolen);
	json_array_append_new(json_object_get(host, "cpus"), cpu);
}

static int busiest_first(gconstpointer a, gconstpointer b)
{
	const struct total *x = &(*(const struct sum *const *) a)->total;
	const struct total *y = &(*(const struct sum *const *) b)->total;
	const double lead =
		(double) x->busy * (double) y->seen - (double) y->busy * (double) x->seen;

	return (lead < 0) - (lead > 0);
}

/* No CPU is in both lists, unless it is the only one. */
static void name_notable_cpus(json_t *host)
{
	const json_t *cpus = json_object_get(host, "cpus");
	const size_t count = json_array_size(cpus);
	json_t *busiest = json_array(), *idlest = json_array();

	for (size_t i = 0; i < MIN(count, CLAMP(count / 2, 1, NOTABLE_CPUS)); i++) {
		json_array_append(busiest, json_array_get(cpus, i));
		json_array_append(idlest, json_array_get(cpus, count - 1 - i));
	}
	json_put(host, "busiest_cpus", busiest);
	json_put(host, "idlest_cpus", idlest);
}

static void count_alerts(const struct making *making)
{
	sqlite3_stmt *rows = journal_query(
		making->journal,
		"SELECT host, coalesce(vm, 'unknown'), vm_uuid, vm IS NULL AND vm_uuid IS NULL "
		"FROM alerts"
		" WHERE since < ?2 AND coalesce(resolved_at, ?1) >= ?1 AND host NOT NULL",
		"ii", making->period.from * NS_PER_S, making->period.to * NS_PER_S);

	while (journal_next(making->journal, rows)) {
		g_autofree char *key = guest_key(journal_text(rows, 0), journal_text(rows, 1),
						 journal_text(rows, 2));
		json_t *host = g_hash_table_lookup(making->hosts, journal_text(rows, 0));
		json_t *guest = g_hash_table_lookup(making->guests, key);

		if (host)
			add_to(host, "alerts", 1);
		if (guest && !sqlite3_column_int(rows, 3))
			add_to(guest, "alerts", 1);
	}
}

/* With --vm, the hosts are those on which the chosen guests ran. */
static void fill(const struct making *making, json_t *report, const GPtrArray *sums)
{
	const struct inquiry *inquiry = making->inquiry;
	g_autoptr(GPtrArray) cpus = g_ptr_array_new();
	json_t *host;
	size_t index;

	for (guint i = 0; i < sums->len; i++) {
		const struct sum *sum = sums->pdata[i];

		if (sum->kind == TOTAL_GUEST && selector_takes(inquiry->host, sum->host, NULL) &&
		    selector_takes(inquiry->vm, sum->name, *sum->uuid ? sum->uuid : NULL))
			add_guest(making, json_object_get(report, "guests"), sum);
	}
	for (guint i = 0; i < sums->len; i++) {
		const struct sum *sum = sums->pdata[i];

		if (sum->kind == TOTAL_HOST && selector_takes(inquiry->host, sum->host, NULL) &&
		    (!inquiry->vm || g_hash_table_contains(making->hosts, sum->host)))
			add_host(making, json_object_get(report, "hosts"), sum);
	}
	for (guint i = 0; i < sums->len; i++) {
		const struct sum *sum = sums->pdata[i];

		if (!(host = g_hash_table_lookup(making->hosts, sum->host)))
			continue;
		if (sum->kind == TOTAL_GUEST)
			add_to(host, "guests", 1);
		else if (sum->kind == TOTAL_CPU)
			g_ptr_array_add(cpus, sums->pdata[i]);
		else if (sum->kind != TOTAL_HOST)
			add_culprit(making, json_object_get(report, "culprits"), sum);
	}
	g_ptr_array_sort(cpus, busiest_first);
	for (guint i = 0; i < cpus->len; i++) {
		const struct sum *cpu = cpus->pdata[i];

		add_cpu(g_hash_table_lookup(making->hosts, cpu->host), cpu);
	}
	json_array_foreach (json_object_get(report, "hosts"), index, host)
		name_notable_cpus(host);
	count_alerts(making);
}

json_t *report_make(struct journal *journal, const struct inquiry *inquiry, bool charted)
{
	const struct period period = sums_period(journal, inquiry->from, inquiry->to);
	g_autoptr(GPtrArray) sums = sums_read(journal, period);
	g_autoptr(GHashTable) hosts = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) guests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	const struct making making = { journal,
				       inquiry,
				       period,
				       charted ? sums_step(journal, period, CHART_POINTS) : 0,
				       sums_step(journal, period, HOST_CHART_POINTS),
				       hosts,
				       guests };
	json_t *report = json_pack("{si so so s[] s[] s[]}", "version", RECORD_VERSION, "from",
				   json_time(period.from * NS_PER_S), "to",
				   json_time(period.to * NS_PER_S), "guests", "culprits", "hosts");

	if (charted) {
		add_to(report, "step_ns", making.step * NS_PER_S);
		add_to(report, "host_step_ns", making.host_step * NS_PER_S);
	}
	fill(&making, report, sums);
	return report;
}
