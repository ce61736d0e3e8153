#include "src/outputs/journal/tally.h"

#include "src/outputs/journal/coverage.h"
#include "src/outputs/vcpu_marks.h"

#define MINUTE_NS (MINUTE_S * NS_PER_S)
/* A guest's name comes within this time, and its totals wait for that. */
#define NAMING_NS (6 * NS_PER_S)

/* How much of a vCPU's totals has been taken. */
struct mark {
	bool is_taken; /* at least once */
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
	struct vcpu_marks *marks;
	GArray *cpu_marks; /* struct cpu_time */
};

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
		.marks = vcpu_marks_new(sizeof(struct mark), NULL),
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
	vcpu_marks_free(tally->marks);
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

static void take_vcpu(void *context, void *data, const struct vcpu *vcpu, bool last)
{
	struct tally *tally = context;
	struct mark *mark = data;
	const struct vcpu_totals totals = vcpu_totals(&tally->view->host->vcpus, vcpu);
	const struct mark now = { true, totals.steal_ns, totals.run_ns, vcpu->caused };
	const char *known = view_guest_name(tally->view, vcpu->guest);
	const char *name = known ? known : "unknown",
		   *uuid = guest_uuid(vcpu->guest) ? vcpu->guest->uuid : "";

	(void) last;
	add(tally,
	    (struct total_row){
		    TOTAL_GUEST, name, uuid, { now.steal - mark->steal, now.run - mark->run, 0 } });
	add(tally, (struct total_row){ TOTAL_HOST, "", "", { now.steal - mark->steal, 0, 0 } });
	add(tally,
	    (struct total_row){
		    TOTAL_GUEST_AS_CULPRIT, name, uuid, { now.caused - mark->caused, 0, 0 } });
	*mark = now;
}

static void take_if_named(void *context, void *mark, const struct vcpu *vcpu, bool last)
{
	const struct tally *tally = context;

	if (tally->view->host->model.now - vcpu->found_at > NAMING_NS ||
	    (vcpu->guest && vcpu->guest->name) || ((const struct mark *) mark)->is_taken)
		take_vcpu(context, mark, vcpu, last);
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
	const struct vcpus *vcpus = &tally->view->host->vcpus;
	const int64_t now = tally->view->host->model.now;
	struct entry *entry = tally->entry;
	const bool follows_gap = now - tally->time > TICK_NS;
	const bool turns = tally->is_new == coverage_overlaps(tally->coverage, now, now + TICK_NS);

	if (!ending)
		take_tasks(tally);
	vcpu_marks_visit_departed(tally->marks, vcpus, take_vcpu, tally);
	entry->period.last = follows_gap ? tally->time : now;
	tally->time = now;
	if (!ending && !turns && !follows_gap && now / MINUTE_NS == entry->period.first / MINUTE_NS)
		return NULL;
	vcpu_marks_visit_present(tally->marks, vcpus, ending,
				 ending || turns ? take_vcpu : take_if_named, tally);
	take_cpus(tally);

	const bool is_wanted = tally->is_new && entry->period.last > entry->period.first;

	if (is_wanted)
		coverage_add(tally->coverage, entry->period.first, entry->period.last);
	begin_period(tally, now);
	if (!is_wanted)
		g_clear_pointer(&entry, entry_free);
	return entry;
}
