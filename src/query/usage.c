/* The `usage` question: time running and waiting, and who took it, by thread, process or cgroup. */
#include "providers/explain/crew.h"
#include "providers/explain/indexing.h"
#include "src/query/query.h"
#include "src/render/inside.h"
#include "src/rules/cgroup_choice.h"
#include "src/util/table.h"

#include <inttypes.h>

#define ROW_LIMIT 10000
#define PRINTED_ROW_LIMIT 40
/* To blame a span of history takes as long as to read this many. */
#define BLAME_WORK 4

struct usage {
	const void *key;
	GHashTable *threads;	    /* borrowed */
	const struct thread *first; /* the one with the lowest tid */
	struct time_split ns;
	struct blame *blame; /* NULL if it has switched too often for one */
};

struct tally {
	const struct query *query;
	const struct grouping *by;
	int32_t pid;
	const struct thread *asked; /* by --tid: it has a row even if it slept */
	size_t work;		    /* that is left for blame */
	GArray *rows;		    /* struct usage */
	GHashTable *stolen; /* an int64_t of ns for each thread; NULL if that is not known */
};

struct grouping {
	const char *list, *columns; /* those before the stolen time and the culprit */
	const void *(*key_of)(const struct tally *tally, const struct thread *thread);
	json_t *(*describe)(const struct tally *tally, const struct usage *usage);
};

/* The key of the threads whose cgroup is not known. */
static const struct cgroup unknown_cgroup;

static const void *thread_key(const struct tally *tally, const struct thread *thread)
{
	(void) tally;
	return thread;
}

/* A thread whose process is not known stands alone. */
static const void *process_key(const struct tally *tally, const struct thread *thread)
{
	(void) tally;
	return thread->pid == ID_UNKNOWN ? (const void *) thread : GINT_TO_POINTER(thread->pid);
}

static const void *cgroup_key(const struct tally *tally, const struct thread *thread)
{
	const struct cgroup *cgroup = thread_cgroup(thread);

	if (!cgroup)
		return &unknown_cgroup;
	return tally->query->choice.cgroup ? cgroup_chosen(tally->query->choice.cgroup, cgroup)
					   : cgroup_workload(cgroup);
}

static bool selects(const struct tally *tally, const struct thread *thread)
{
	const struct query *query = tally->query;
	const struct comm comm = thread_comm_at(thread, query->to);
	const struct guest *guest = view_guest_of(query->view, thread);

	return (query->tid == ID_UNKNOWN || thread->tid == query->tid) &&
	       (tally->pid == ID_UNKNOWN || thread->pid == tally->pid) &&
	       selector_takes(query->choice.comm, comm_string(&comm).text, NULL) &&
	       (!query->choice.vm || (guest && query_selects_guest(query, guest))) &&
	       cgroup_passes(query->choice.cgroup, thread_cgroup(thread));
}

static const void *key_of(const struct thread *thread, void *context)
{
	const struct tally *tally = context;
	struct time_split ns = { 0 };

	if (!selects(tally, thread))
		return NULL;
	status_split(&tally->query->view->host->sched, thread, tally->query->from, tally->query->to,
		     &ns);
	return ns.run || ns.wait || thread == tally->asked ? tally->by->key_of(tally, thread)
							   : NULL;
}

static json_t *describe_task(const struct tally *tally, const struct thread *thread)
{
	const char *guest =
		view_guest_name(tally->query->view, view_guest_of(tally->query->view, thread));

	return render_cgroup(
		json_pack("{si so so so so}", "tid", thread->tid, "pid", json_id(thread->pid),
			  "comm", json_comm(thread_comm_at(thread, tally->query->to)), "vm",
			  json_text(guest), "executable",
			  json_text(thread->program ? thread->program->executable : NULL)),
		thread_cgroup(thread));
}

static json_t *describe_thread(const struct tally *tally, const struct usage *usage)
{
	json_t *row = describe_task(tally, usage->first);

	json_put(row, "blocked_ns", json_integer(usage->ns.blocked));
	json_put(row, "unknown_ns", json_integer(usage->ns.unknown));
	return row;
}

static json_t *put_crew(json_t *row, const struct usage *usage)
{
	json_put_count(row, "thread_count", g_hash_table_size(usage->threads));
	return row;
}

/* It goes by the name of its first thread, even if that only slept. */
static json_t *describe_process(const struct tally *tally, const struct usage *usage)
{
	const struct thread *first = threads_find_at(&tally->query->view->host->model.threads,
						     usage->first->pid, tally->query->to);

	return put_crew(
		describe_task(tally, first && first->pid == first->tid && first->comm.text[0]
					     ? first
					     : usage->first),
		usage);
}

static json_t *describe_cgroup(const struct tally *tally, const struct usage *usage)
{
	(void) tally;
	return put_crew(render_cgroup(json_object(), usage->key), usage);
}

static const struct grouping groupings[QUERY_GROUPING_COUNT] = {
	[BY_THREAD] = { "threads", "tid pid comm run_ns wait_ns blocked_ns", thread_key,
			describe_thread },
	[BY_PROCESS] = { "processes", "pid comm thread_count run_ns wait_ns", process_key,
			 describe_process },
	[BY_CGROUP] = { "cgroups", "cgroup thread_count run_ns wait_ns throttled_ns", cgroup_key,
			describe_cgroup },
};

static bool is_before(const struct thread *left, const struct thread *right)
{
	return left->tid != right->tid ? left->tid < right->tid : left->serial < right->serial;
}

static gint compare_usage(gconstpointer a, gconstpointer b)
{
	const struct usage *left = a, *right = b;

	if (left->ns.run != right->ns.run)
		return left->ns.run > right->ns.run ? -1 : 1;
	if (left->ns.wait != right->ns.wait)
		return left->ns.wait > right->ns.wait ? -1 : 1;
	return is_before(left->first, right->first) ? -1 : 1;
}

static GArray *list_usage(const struct query *query, const GArray *crews)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct usage));

	for (guint i = 0; i < crews->len; i++) {
		const struct crew *crew = &g_array_index(crews, struct crew, i);
		struct usage row = { .key = crew->key, .threads = crew->threads };
		GHashTableIter each;
		gpointer thread;

		crew_split(&query->view->host->sched, crew->threads, query->from, query->to,
			   &row.ns);
		for (g_hash_table_iter_init(&each, crew->threads);
		     g_hash_table_iter_next(&each, &thread, NULL);)
			row.first = row.first && is_before(row.first, thread) ? row.first : thread;
		g_array_append_val(rows, row);
	}
	g_array_sort(rows, compare_usage);
	return rows;
}

/* Takes the work of blaming a row's waits, if that much is left. */
static bool can_blame(struct tally *tally, const struct usage *usage)
{
	const size_t work =
		BLAME_WORK * crew_count_spans(usage->threads, tally->query->from, tally->query->to,
					      tally->work / BLAME_WORK + 1);

	if (work > tally->work)
		return false;
	tally->work -= work;
	return true;
}

static void blame_part(void *context, int64_t from, int64_t to)
{
	const struct tally *tally = context;
	const struct host *host = tally->query->view->host;

	for (guint i = 0; i < tally->rows->len; i++) {
		const struct usage *row = &g_array_index(tally->rows, struct usage, i);

		if (row->blame && tally->by == &groupings[BY_THREAD])
			interrupted_blame_waits(&host->interrupts, row->first, from, to, NULL,
						row->blame);
		else if (row->blame)
			blame_crew(&host->sched, row->threads, from, to, NULL, row->blame);
	}
}

static void blame_rows(struct tally *tally)
{
	const struct query *query = tally->query;

	for (guint i = 0; i < tally->rows->len; i++) {
		struct usage *row = &g_array_index(tally->rows, struct usage, i);

		if (can_blame(tally, row)) {
			row->blame = g_new0(struct blame, 1);
			row->blame->by_cgroup = tally->by == &groupings[BY_CGROUP];
		}
	}
	indexing_visit(query->view->host->sched.model, query->from, query->to, blame_part, tally);
}

static void add_theft(void *stolen, const struct theft *theft)
{
	int64_t *ns = g_hash_table_lookup(stolen, theft->thread);

	if (!ns)
		g_hash_table_insert(stolen, (gpointer) theft->thread, ns = g_new0(int64_t, 1));
	*ns += theft->to - theft->from;
}

static GHashTable *tally_thefts(const struct query *query)
{
	g_autoptr(GHashTable) stolen = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	struct theft_visitor visitor = { add_theft, stolen, (int64_t) query_work(query) };
	const bool covered = thefts_visit_guest(query->view->member, ID_UNKNOWN, query->from,
						query->to, &visitor);

	return covered && visitor.work > 0 ? g_steal_pointer(&stolen) : NULL;
}

static json_t *json_stolen(const struct tally *tally, const struct usage *usage)
{
	GHashTableIter each;
	gpointer thread;
	int64_t sum = 0;

	if (!tally->stolen)
		return json_null();
	for (g_hash_table_iter_init(&each, usage->threads);
	     g_hash_table_iter_next(&each, &thread, NULL);) {
		const int64_t *ns = g_hash_table_lookup(tally->stolen, thread);

		sum += ns ? *ns : 0;
	}
	return json_integer(MIN(sum, usage->ns.run));
}

/* Takes the row's blame over. */
static json_t *describe(const struct tally *tally, struct usage *usage)
{
	g_autofree struct blame *blame = g_steal_pointer(&usage->blame);
	json_t *row = tally->by->describe(tally, usage);

	if (blame)
		json_object_update_new(
			row, render_blame(tally->query->view, blame, thread_cgroup(usage->first)));
	json_put(row, "run_ns", json_integer(usage->ns.run));
	json_put(row, "wait_ns", json_integer(usage->ns.wait));
	json_put(row, "stolen_ns", json_stolen(tally, usage));
	if (!blame)
		json_object_update_new(
			row, json_pack("{sn sn sn}", "culprits", "throttled_ns", "throttled_by"));
	return row;
}

static bool answer_usage(const struct query *query, json_t *answer, struct failure *failure)
{
	const struct host *host = query->view->host;
	g_autoptr(GHashTable) stolen = tally_thefts(query);
	struct tally tally = {
		query,
		&groupings[query_grouping(query->request, failure)],
		(int32_t) json_get_integer(query->request, "pid", ID_UNKNOWN),
		threads_find_at(&host->model.threads, query->tid, query->to),
		query_work(query),
		.stolen = stolen,
	};

	if ((query->choice.cgroup || tally.by == &groupings[BY_CGROUP]) &&
	    !host->model.cgroups.listed.length)
		return failure_set(failure, "the session tells of no cgroups; " INVENTORY_REMEDY);

	g_autoptr(GArray) crews =
		crews_gather(&host->model, tally.asked ? 0 : query->from, key_of, &tally);
	g_autoptr(GArray) rows = list_usage(query, crews);
	json_t *list = json_array();

	tally.rows = g_array_set_size(rows, MIN(rows->len, ROW_LIMIT));
	blame_rows(&tally);
	for (guint i = 0; i < rows->len; i++)
		json_array_append_new(list,
				      describe(&tally, &g_array_index(rows, struct usage, i)));
	json_put(answer, tally.by->list, list);
	json_put_count(answer, "omitted", crews->len - rows->len);
	json_put(answer, "hypervisor", inside_json_hypervisor(query->view, query->from, query->to));
	query_put_lossy(query, &host->sched.losses.kernel, answer);
	return true;
}

/* The culprit that held most, leaving out the idle task; or null. */
static json_t *name_preempter(const json_t *row, bool by_cgroup)
{
	const json_t *culprits = json_object_get(row, "culprits");
	const json_t *top = json_array_get(culprits, 0);

	if (!culprits || json_is_null(culprits))
		return json_string("?");
	if (top && !json_get_integer(top, "tid", 0))
		top = json_array_get(culprits, 1);
	if (!top)
		return json_null();

	g_autofree char *name = render_culprit_label(top, by_cgroup);

	return json_sprintf("%s, %s", name,
			    units_duration(json_get_integer(top, "held_ns", 0)).text);
}

static void print_usage(GString *out, const json_t *answer)
{
	const struct grouping *by = &groupings[QUERY_GROUPING_COUNT - 1];
	g_autoptr(json_t) rows = json_array();
	bool cut_short = false;

	while (by > groupings && !json_object_get(answer, by->list))
		by--;

	const json_t *list = json_object_get(answer, by->list);

	for (size_t i = 0; i < MIN(json_array_size(list), PRINTED_ROW_LIMIT); i++) {
		json_t *row = json_copy(json_array_get(list, i));

		json_put(row, "preempted_by", name_preempter(row, by == &groupings[BY_CGROUP]));
		json_array_append_new(rows, row);
		cut_short |= json_is_null(json_object_get(row, "culprits"));
	}

	const int64_t omitted = json_get_integer(answer, "omitted", 0) +
				(int64_t) (json_array_size(list) - json_array_size(rows));
	const bool is_guest = json_is_object(json_object_get(answer, "hypervisor"));
	g_autofree char *columns =
		g_strconcat(by->columns, is_guest ? " stolen_ns" : "", " preempted_by", NULL);

	query_print_range(out, answer);
	table_append(out, "", rows, columns);
	if (omitted)
		g_string_append_printf(
			out, "%" PRId64 " more ran less; --format json lists them.\n", omitted);
	if (cut_short)
		g_string_append(out, "Those with a ? switched too often to follow; ask about a "
				     "shorter range, as with --from -1s.\n");
}

const struct question usage_question = {
	.name = "usage",
	.takes = PARAMETER_TID | PARAMETER_PID | PARAMETER_VM | PARAMETER_GROUPS | PARAMETER_RANGE,
	.answer = answer_usage,
	.print = print_usage,
	.topics = TOPIC_SWITCHES | TOPIC_WAITS,
};
