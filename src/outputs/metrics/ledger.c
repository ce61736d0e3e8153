#include "src/outputs/metrics/ledger.h"

#include "src/outputs/metrics/exposition.h"
#include "src/outputs/metrics/guest_accounts.h"

struct container_mark {
	char *labels; /* NULL if it was refused */
	struct workload_time taken;
};

struct session_mark {
	struct session_account *account;
	const char *boot; /* the view's, which may be set until its first event */
	struct guest_books guests;
	GHashTable *containers; /* struct container_mark, by serial */
	GArray *cpus;
	struct session_counts counts;
};

static void session_account_free(gpointer data)
{
	g_array_unref(((struct session_account *) data)->cpus);
	g_tree_unref(((struct session_account *) data)->containers);
	account_free(data);
}

static void container_mark_free(gpointer data)
{
	g_free(((struct container_mark *) data)->labels);
	g_free(data);
}

static GHashTable *container_marks_new(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, container_mark_free);
}

static void session_mark_free(gpointer data)
{
	struct session_mark *mark = data;

	guest_books_close(&mark->guests);
	g_hash_table_unref(mark->containers);
	g_array_unref(mark->cpus);
	g_free(mark);
}

struct ledger *ledger_new(void)
{
	struct ledger *ledger = g_new0(struct ledger, 1);

	ledger->sessions = accounts_new(session_account_free);
	ledger->marks = g_hash_table_new_full(NULL, NULL, NULL, session_mark_free);
	return ledger;
}

void ledger_free(struct ledger *ledger)
{
	g_hash_table_unref(ledger->marks);
	g_tree_unref(ledger->sessions);
	g_free(ledger);
}

static struct container_mark *open_container(struct ledger *ledger, GTree *accounts,
					     const struct view *view, const struct cgroup *cgroup)
{
	g_autofree char *place = account_labels_of(view);
	g_autofree char *named = exposition_labels(place, "container", cgroup->container);
	g_autofree char *labels = exposition_labels(named, "cgroup", cgroup->path);
	struct container_mark *mark = g_new0(struct container_mark, 1);

	if (!g_tree_lookup(accounts, labels)) {
		if (ledger->container_count == LEDGER_CONTAINER_LIMIT) {
			ledger->refused++;
			return mark;
		}
		g_tree_insert(accounts, g_strdup(labels), g_new0(struct container_account, 1));
		ledger->container_count++;
	}
	mark->labels = g_steal_pointer(&labels);
	return mark;
}

static void take_container(const struct session_account *session, struct container_mark *mark,
			   const struct workload_time *spent)
{
	struct container_account *account = g_tree_lookup(session->containers, mark->labels);

	account->base.seen_at = session->base.seen_at;
	take_gain(&account->spent.run, &mark->taken.run, spent->run);
	for (size_t i = 0; i < WORKLOAD_WAIT_COUNT; i++)
		take_gain(&account->spent.waits[i], &mark->taken.waits[i], spent->waits[i]);
}

/* A cgroup stays listed for long enough after its end that its last gain is taken. */
static void visit_containers(struct ledger *ledger, struct session_mark *owner,
			     const struct view *view)
{
	g_autoptr(GHashTable) old = owner->containers;

	owner->containers = container_marks_new();
	for (const GList *link = view->host->model.cgroups.listed.head; link; link = link->next) {
		const struct cgroup *cgroup = link->data;
		gpointer serial = GSIZE_TO_POINTER(cgroup->serial), mark;

		if (!cgroup->spent.run)
			continue;
		if (!g_hash_table_steal_extended(old, serial, NULL, &mark))
			mark = open_container(ledger, owner->account->containers, view, cgroup);
		g_hash_table_insert(owner->containers, serial, mark);
		if (((struct container_mark *) mark)->labels)
			take_container(owner->account, mark, &cgroup->spent);
	}
}

static void take_cpus(struct session_mark *mark, const struct model *model)
{
	GArray *accounts = mark->account->cpus;

	g_array_set_size(accounts, MAX(accounts->len, (guint) model->cpu_count));
	g_array_set_size(mark->cpus, (guint) model->cpu_count);
	for (const struct cpu *cpu = NULL; (cpu = model_next_cpu(model, cpu));) {
		struct cpu_account *account = &g_array_index(accounts, struct cpu_account, cpu->id);
		struct cpu_account *taken = &g_array_index(mark->cpus, struct cpu_account, cpu->id);

		take_gain(&account->switches, &taken->switches, (int64_t) cpu->switches);
		take_gain(&account->busy, &taken->busy, cpu->spent.busy);
	}
}

static void take_counts(struct session_counts *account, struct session_counts *taken,
			const struct host *host)
{
	const uint64_t evictions[EVICTION_COUNT] = {
		[EVICTED_THREADS] = host->model.threads.evicted,
		[EVICTED_STACKS] = host->callstacks.evicted,
		[EVICTED_PROCESSES] = host->processes.evicted + host->model.programs.evicted,
		[REFUSED_CGROUPS] = host->model.cgroups.refused,
		[REFUSED_VCPUS] = host->vcpus.refused,
		[REFUSED_EVENTS] = host->model.refused_events,
		[REFUSED_FRAMES] = host->callstacks.too_deep,
	};

	take_gain(&account->events, &taken->events, (int64_t) host->model.trace_events);
	take_gain(&account->lost_events, &taken->lost_events,
		  (int64_t) host->sched.losses.totals.events);
	take_gain(&account->lost_packets, &taken->lost_packets,
		  (int64_t) host->sched.losses.totals.packets);
	for (size_t i = 0; i < EVICTION_COUNT; i++)
		take_gain(&account->evictions[i], &taken->evictions[i], (int64_t) evictions[i]);
}

static struct session_mark *get_mark(struct ledger *ledger, const struct view *view)
{
	struct session_mark *mark = g_hash_table_lookup(ledger->marks, view);

	if (mark && mark->boot == view->boot)
		return mark;

	g_autofree char *labels = account_labels_of(view);

	mark = g_new0(struct session_mark, 1);
	mark->boot = view->boot;
	mark->containers = container_marks_new();
	mark->cpus = g_array_new(FALSE, TRUE, sizeof(struct cpu_account));
	mark->account = g_tree_lookup(ledger->sessions, labels);
	if (!mark->account) {
		mark->account = g_new0(struct session_account, 1);
		mark->account->base.parts = accounts_new(account_free);
		mark->account->containers = accounts_new(g_free);
		mark->account->cpus = g_array_new(FALSE, TRUE, sizeof(struct cpu_account));
		g_tree_insert(ledger->sessions, g_steal_pointer(&labels), mark->account);
	}
	guest_books_open(&mark->guests, ledger, view, mark->account);
	g_hash_table_insert(ledger->marks, (gpointer) view, mark);
	return mark;
}

static void visit_session(struct ledger *ledger, const struct view *view, bool last, double now)
{
	struct session_mark *mark = get_mark(ledger, view);
	struct session_account *account = mark->account;
	const struct host *host = view->host;

	account->base.seen_at = now;
	account->history_ns = last ? 0 : MAX(0, host->model.now - host->model.history.start);
	account->history_bytes = last ? 0 : (int64_t) host->model.history.bytes;
	take_counts(&account->counts, &mark->counts, host);
	take_cpus(mark, &host->model);
	visit_containers(ledger, mark, view);
	guest_books_take_all(&mark->guests, last);
}

void ledger_take_departed(struct ledger *ledger, const struct view *view, double now)
{
	if (!view->host->vcpus.departures)
		return;

	struct session_mark *mark = get_mark(ledger, view);

	mark->account->base.seen_at = now;
	guest_books_take_departed(&mark->guests);
}

/* Removes the accounts that were last seen before `time`, and returns how many. */
static guint expire(struct ledger *ledger, GTree *accounts, enum account_level level, double time)
{
	g_autoptr(GPtrArray) expired = g_ptr_array_new();

	for (GTreeNode *node = g_tree_node_first(accounts); node; node = g_tree_node_next(node)) {
		const struct account *account = g_tree_node_value(node);

		if (level == OF_SESSION) {
			expire(ledger, account->parts, OF_GUEST, time);
			ledger->container_count -= expire(
				ledger, ((const struct session_account *) account)->containers,
				OF_CONTAINER, time);
		}
		if (account->seen_at >= time)
			continue;
		if (level == OF_GUEST)
			ledger->guest_bytes -= guest_account_bytes(g_tree_node_key(node), account);
		g_ptr_array_add(expired, g_tree_node_key(node));
	}
	for (guint i = 0; i < expired->len; i++)
		g_tree_remove(accounts, expired->pdata[i]);
	return expired->len;
}

void ledger_update(struct ledger *ledger, const GPtrArray *scopes, double now)
{
	gint room = LEDGER_SESSION_LIMIT;

	for (guint i = 0; i < scopes->len; i++) {
		const struct view *view = &((const struct scope *) scopes->pdata[i])->view;

		if (view->host) {
			visit_session(ledger, view, false, now);
			room++;
		}
	}
	expire(ledger, ledger->sessions, OF_SESSION, now - LEDGER_GRACE_S);
	/* Over the limit, the grace is shortened until the rest fit. */
	for (int grace = LEDGER_GRACE_S; grace && g_tree_nnodes(ledger->sessions) > room;) {
		grace /= 2;
		ledger->refused += expire(ledger, ledger->sessions, OF_SESSION, now - grace);
	}
}

void ledger_end_session(struct ledger *ledger, const struct view *view, double now)
{
	visit_session(ledger, view, true, now);
	g_hash_table_remove(ledger->marks, view);
}
