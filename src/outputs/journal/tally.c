#include "src/outputs/journal/tally.h"

#include "src/outputs/journal/coverage.h"

#define MINUTE_NS (MINUTE_S * NS_PER_S)
/* A guest's name comes within this time, and its totals wait for that. */
#define NAMING_NS (6 * NS_PER_S)

/* How much of a vCPU's totals has been taken. */
struct mark {
	int64_t found_at, tid; /* the key */
	int64_t steal, run, caused;
};

struct tally {
	const struct view *view;
	GArray *coverage;
	int64_t time;	     /* of the last call */
	struct entry *entry; /* from its `first` until then */
	bool is_new;	     /* the journal lacks that time */
	GHashTable *rows;    /* their places in the entry */
	size_t task_count;
	GHashTable *marks;
	GArray *cpu_marks; /* struct cpu_time */
};

static guint hash_mark(gconstpointer mark)
{
	return (guint) ((const struct mark *) mark)->tid;
}

static gboolean same_mark(gconstpointer a, gconstpointer b)
{
	return !memcmp(a, b, offsetof(struct mark, steal));
}

static GHashTable *marks_new(void)
{
	return g_hash_table_new_full(hash_mark, same_mark, g_free, NULL);
}

static void begin_period(struct tally *tally, int64_t first)
{
	g_autofree char *host = view_host_label(tally->view->host_name, tally->view->boot);
	struct entry *entry = tally->entry = entry_new(ENTRY_PERIOD);

	entry->period.host = entry_text(entry, host);
	entry->period.session = entry_text(entry, tally->view->session_name);
	entry->period.first = first;
	tally->is_new =
		!coverage_overlaps(tally->coverage, first, first / TICK_NS * TICK_NS + TICK_NS);
	tally->task_count = 0;
	g_hash_table_remove_all(tally->rows);
}

struct tally *tally_new(const struct view *view, GArray *coverage)
{
	struct tally *tally = g_new(struct tally, 1);

	*tally = (struct tally){
		view,
		g_array_ref(coverage),
		view->host->model.now,
		.rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.marks = marks_new(),
		.cpu_marks = g_array_new(FALSE, TRUE, sizeof(struct cpu_time)),
	};
	begin_period(tally, view->host->model.began);
	return tally;
}

void tally_free(gpointer data)
{
	struct tally *tally = data;

	entry_free(tally->entry);
	g_array_unref(tally->coverage);
	g_array_unref(tally->cpu_marks);
	g_hash_table_unref(tally->rows);
	g_hash_table_unref(tally->marks);
	g_free(tally);
}

static void add(struct tally *tally, struct total_row row)
{
	if (!row.total.stolen && !row.total.busy && !row.total.seen)
		return;

	g_autofree char *key = g_strdup_printf("%d %s %s", row.kind, row.uuid, row.name);
	const guint place = GPOINTER_TO_UINT(g_hash_table_lookup(tally->rows, key));
	GArray *rows = tally->entry->period.rows;

	if (place) {
		struct total *total = &g_array_index(rows, struct total_row, place - 1).total;

		total->stolen += row.total.stolen;
		total->busy += row.total.busy;
		total->seen += row.total.seen;
	} else if (row.kind == TOTAL_HOST_TASK && strcmp(row.name, OTHER_TASKS) != 0 &&
		   tally->task_count++ >= TALLY_TASK_LIMIT) {
		add(tally, (struct total_row){ row.kind, OTHER_TASKS, "", row.total });
	} else {
		row.name = entry_text(tally->entry, row.name);
		row.uuid = entry_text(tally->entry, row.uuid);
		g_array_append_val(rows, row);
		g_hash_table_insert(tally->rows, g_steal_pointer(&key),
				    GUINT_TO_POINTER(rows->len));
	}
}

/* Returns its mark, which is no longer in the table. */
static struct mark *take_vcpu(struct tally *tally, const struct vcpu *vcpu)
{
	const struct vcpu_totals totals = vcpu_totals(&tally->view->host->vcpus, vcpu);
	const struct mark now = { vcpu->found_at, vcpu->tid, totals.steal_ns, totals.run_ns,
				  vcpu->caused };
	g_autofree char *known = view_guest_name(tally->view, vcpu->guest);
	const char *name = known ? known : "unknown",
		   *uuid = guest_uuid(vcpu->guest) ? vcpu->guest->uuid : "";
	struct mark *mark;

	if (!g_hash_table_steal_extended(tally->marks, &now, (gpointer *) &mark, NULL))
		mark = g_new0(struct mark, 1);
	add(tally,
	    (struct total_row){
		    TOTAL_GUEST, name, uuid, { now.steal - mark->steal, now.run - mark->run, 0 } });
	add(tally, (struct total_row){ TOTAL_HOST, "", "", { now.steal - mark->steal, 0, 0 } });
	add(tally,
	    (struct total_row){
		    TOTAL_GUEST_AS_CULPRIT, name, uuid, { now.caused - mark->caused, 0, 0 } });
	*mark = now;
	return mark;
}

/* Only so many of these are remembered, so they are taken at once. */
static void take_departed(struct tally *tally, bool is_first)
{
	for (const GList *link = tally->view->host->vcpus.departed.tail;
	     link && (is_first || ((const struct vcpu *) link->data)->departed_at > tally->time);
	     link = link->prev)
		g_free(take_vcpu(tally, link->data));
}

static void take_present(struct tally *tally, bool may_wait)
{
	const struct host *host = tally->view->host;
	GHashTable *marks = marks_new();

	for (const GList *link = host->vcpus.present.head; link; link = link->next) {
		const struct vcpu *vcpu = link->data;
		const struct mark key = { vcpu->found_at, vcpu->tid, 0, 0, 0 };

		if (!may_wait || host->model.now - vcpu->found_at > NAMING_NS ||
		    (vcpu->guest && vcpu->guest->name) || g_hash_table_contains(tally->marks, &key))
			g_hash_table_add(marks, take_vcpu(tally, vcpu));
	}
	g_hash_table_unref(tally->marks);
	tally->marks = marks;
}

static void take_cpus(struct tally *tally)
{
	const struct model *model = &tally->view->host->model;

	g_array_set_size(tally->cpu_marks, (guint) model->cpu_count);
	for (const struct cpu *cpu = NULL; (cpu = model_next_cpu(model, cpu));) {
		struct cpu_time *mark = &g_array_index(tally->cpu_marks, struct cpu_time, cpu->id);
		const struct total gain = { cpu->spent.stolen - mark->stolen,
					    cpu->spent.busy - mark->busy,
					    cpu->spent.seen - mark->seen };
		g_autofree char *name = g_strdup_printf("%d", cpu->id);

		add(tally, (struct total_row){ TOTAL_CPU, name, "", gain });
		add(tally, (struct total_row){ TOTAL_HOST, "", "", { 0, gain.busy, gain.seen } });
		*mark = cpu->spent;
	}
}

static void take_tasks(struct tally *tally)
{
	const struct takers *takers = &tally->view->host->vcpus.takers;

	for (size_t i = 0; i < takers->count; i++) {
		const struct comm_string name = comm_string(&takers->each[i].comm);

		add(tally, (struct total_row){ TOTAL_HOST_TASK,
					       *name.text ? name.text : OTHER_TASKS,
					       "",
					       { takers->each[i].ns, 0, 0 } });
	}
}

struct entry *tally_advance(struct tally *tally, bool ending)
{
	const int64_t now = tally->view->host->model.now;
	struct entry *entry = tally->entry;
	const bool is_first = tally->time == now && !ending;
	const bool follows_gap = now - tally->time > TICK_NS;
	const bool turns = tally->is_new == coverage_overlaps(tally->coverage, now, now + TICK_NS);

	if (!ending)
		take_tasks(tally);
	take_departed(tally, is_first);
	entry->period.last = follows_gap ? tally->time : now;
	tally->time = now;
	if (!ending && !turns && !follows_gap && now / MINUTE_NS == entry->period.first / MINUTE_NS)
		return NULL;
	take_present(tally, !ending && !turns);
	take_cpus(tally);

	const bool is_wanted = tally->is_new && entry->period.last > entry->period.first;

	if (is_wanted)
		coverage_add(tally->coverage, entry->period.first, entry->period.last);
	begin_period(tally, now);
	if (!is_wanted)
		g_clear_pointer(&entry, entry_free);
	return entry;
}
