#include "src/outputs/metrics/ledger.h"

#include "src/outputs/metrics/exposition.h"

#include <inttypes.h>

/* The lines of an account, without a guest's exits, and what each has besides its labels. */
#define GUEST_LINES 20
#define VCPU_LINES 9
#define LINE_BYTES 72

/* How much of one vCPU has been taken, and into which accounts. */
struct vcpu_mark {
	int64_t found_at, tid; /* the key */
	bool visited, summed;
	/* Its accounts, which are kept for as long as it pays in. */
	struct guest_account *guest;
	struct vcpu_account *account;
	const char *guest_labels, *labels;
	char *name, *uuid; /* with `index`, what those were made of */
	int32_t index;
	struct {
		struct vcpu_account vcpu;
		struct guest_account guest;
	} taken;
};

struct container_mark {
	char *labels; /* NULL if it was refused */
	struct workload_time taken;
};

struct session_mark {
	struct session_account *account;
	const char *boot;	/* the view's, which may be set until its first event */
	GHashTable *vcpus;	/* struct vcpu_mark */
	GHashTable *containers; /* struct container_mark, by serial */
	uint64_t departures;
	GArray *cpus;
	struct session_counts counts;
};

static GTree *accounts_new(GDestroyNotify free_each)
{
	return g_tree_new_full(exposition_compare, NULL, g_free, free_each);
}

static void account_free(gpointer data)
{
	g_tree_unref(((struct account *) data)->parts);
	g_free(data);
}

static void session_account_free(gpointer data)
{
	g_array_unref(((struct session_account *) data)->cpus);
	g_tree_unref(((struct session_account *) data)->containers);
	account_free(data);
}

static void vcpu_mark_free(gpointer data)
{
	struct vcpu_mark *mark = data;

	g_free(mark->name);
	g_free(mark->uuid);
	g_free(mark);
}

static guint hash_vcpu_mark(gconstpointer mark)
{
	return (guint) ((const struct vcpu_mark *) mark)->tid;
}

static gboolean same_vcpu_mark(gconstpointer a, gconstpointer b)
{
	return !memcmp(a, b, offsetof(struct vcpu_mark, visited));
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

	g_hash_table_unref(mark->vcpus);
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

char *ledger_session_labels(const struct view *view)
{
	g_autofree char *host = exposition_labels("", "host", view->host_name);
	g_autofree char *session = exposition_labels(host, "session", view->session_name);

	return view->boot ? exposition_labels(session, "boot", view->boot)
			  : g_steal_pointer(&session);
}

/* Adds what `total` has gained over `*taken`. A total that was corrected downwards has none. */
static void take_gain(int64_t *account, int64_t *taken, int64_t total)
{
	if (total <= *taken)
		return;
	/* Unsigned, because a damaged trace can claim any count. */
	*account = (int64_t) ((uint64_t) *account + (uint64_t) (total - *taken));
	*taken = total;
}

/* A vCPU's reasons keep their places, so those of `taken` need no search. */
static void take_exits(struct exit_counts *account, struct exit_counts *taken,
		       const struct exit_counts *total)
{
	for (size_t i = 0; i < total->count; i++) {
		size_t at = 0;

		while (at < account->count && account->codes[at] != total->codes[i])
			at++;
		if (at == EXIT_REASON_LIMIT)
			continue;
		account->count = MAX(account->count, at + 1);
		account->codes[at] = total->codes[i];
		account->exits[at] += total->exits[i] - taken->exits[i];
		taken->exits[i] = total->exits[i];
	}
}

/* No tick will settle the last moments of a vCPU, so they count with no cause. */
static void take_steal(struct guest_account *guest, struct vcpu_account *account,
		       struct vcpu_mark *mark, const struct vcpu *vcpu, int64_t final_steal)
{
	int64_t *taken = mark->taken.guest.steal_by_kind;
	int64_t settled = 0;

	for (size_t kind = 0; kind < CULPRIT_KIND_COUNT; kind++) {
		take_gain(&guest->steal_by_kind[kind], &taken[kind], vcpu->steal_by_kind[kind]);
		settled += vcpu->steal_by_kind[kind];
	}
	guest->steal_by_kind[CULPRIT_UNKNOWN] += MAX(0, final_steal - settled);
	take_gain(&account->steal, &mark->taken.vcpu.steal, MAX(settled, final_steal));
}

static void take_vcpu(struct vcpu_mark *mark, const struct host *host, const struct vcpu *vcpu,
		      bool last)
{
	struct guest_account *guest = mark->guest;
	struct vcpu_account *account = mark->account;
	struct guest_account *taken = &mark->taken.guest;

	take_steal(guest, account, mark, vcpu, last ? vcpu_totals(&host->vcpus, vcpu).steal_ns : 0);
	for (enum vcpu_mode mode = 0; mode < VCPU_MODE_COUNT; mode++)
		take_gain(&account->modes[mode], &mark->taken.vcpu.modes[mode],
			  vcpu->thread ? vcpu_mode_total(&host->vcpus, vcpu, mode)
				       : vcpu->spent[mode]);
	for (size_t i = 0; i < WAIT_BUCKET_COUNT; i++)
		take_gain(&guest->waits[i], &taken->waits[i], (int64_t) vcpu->waits[i]);
	take_gain(&guest->caused, &taken->caused, vcpu->caused);
	take_gain(&guest->waits_ns, &taken->waits_ns, vcpu->waits_ns);
	guest->sees_interrupts |= interrupts_are_traced(&host->interrupts);
	for (size_t i = 0; i < INTERRUPT_KIND_COUNT; i++)
		take_gain(&guest->interrupts[i], &taken->interrupts[i],
			  vcpu->interrupted.by_kind[i]);
	take_exits(&guest->exits, &taken->exits, &vcpu->exits);
}

static size_t bytes_of(size_t lines, const char *labels)
{
	return lines * (strlen(labels) + LINE_BYTES);
}

/* An account that nothing else has paid into goes at once, or its figures would show twice. */
static void leave(struct ledger *ledger, GTree *guests, const struct vcpu_mark *mark)
{
	if (--mark->account->holders)
		return;
	ledger->guest_bytes -= bytes_of(VCPU_LINES, mark->labels);
	g_tree_remove(mark->guest->base.parts, mark->labels);
	if (g_tree_nnodes(mark->guest->base.parts))
		return;
	ledger->guest_bytes -= bytes_of(GUEST_LINES, mark->guest_labels);
	g_tree_remove(guests, mark->guest_labels);
}

static GTreeNode *get_account(struct ledger *ledger, GTree *accounts, const char *labels,
			      size_t size, size_t lines)
{
	GTreeNode *node = g_tree_lookup_node(accounts, labels);

	if (node)
		return node;
	ledger->guest_bytes += bytes_of(lines, labels);
	return g_tree_insert_node(accounts, g_strdup(labels), g_malloc0(size));
}

/* A vCPU whose name becomes known, or changes, takes its whole past to its new accounts. */
static void join(struct ledger *ledger, GTree *guests, struct vcpu_mark *mark,
		 const char *guest_labels, int32_t index)
{
	g_autofree char *number = g_strdup_printf("%" PRId32, index);
	g_autofree char *labels =
		exposition_labels(guest_labels, "vcpu", index < 0 ? "unknown" : number);
	const struct vcpu_mark old = *mark;
	GTreeNode *node =
		get_account(ledger, guests, guest_labels, sizeof(*mark->guest), GUEST_LINES);

	mark->guest_labels = g_tree_node_key(node);
	mark->guest = g_tree_node_value(node);
	if (!mark->guest->base.parts)
		mark->guest->base.parts = accounts_new(g_free);
	node = get_account(ledger, mark->guest->base.parts, labels, sizeof(*mark->account),
			   VCPU_LINES);
	mark->labels = g_tree_node_key(node);
	mark->account = g_tree_node_value(node);
	mark->account->holders++;
	if (mark->account != old.account)
		mark->taken.vcpu = (struct vcpu_account){ 0 };
	if (mark->guest != old.guest)
		mark->taken.guest = (struct guest_account){ 0 };
	if (old.account)
		leave(ledger, guests, &old);
}

/* Whether one more account of a guest that has come and gone would be one too many. */
static bool is_in_crowd(GTree *guests, const struct host *host, const struct vcpu *vcpu)
{
	return !vcpu->thread && vcpu->departed_at - vcpu->found_at < LEDGER_SHORT_LIFE_NS &&
	       (guint) g_tree_nnodes(guests) > host->vcpus.present.length + LEDGER_DEPARTED_LIMIT;
}

static void join_others(struct ledger *ledger, GTree *guests, struct vcpu_mark *mark,
			const struct view *view)
{
	g_autofree char *place = ledger_session_labels(view);
	g_autofree char *others = exposition_labels(place, "vm", LEDGER_SUMMED_VM);

	join(ledger, guests, mark, others, ID_UNKNOWN);
	mark->summed = true;
	ledger->refused++;
}

static void follow_name(struct ledger *ledger, GTree *guests, struct vcpu_mark *mark,
			const struct view *view, const struct vcpu *vcpu)
{
	g_autofree char *name = view_guest_name(view, vcpu->guest);
	const char *uuid = guest_uuid(vcpu->guest);

	if (mark->account && mark->index == vcpu->index && !g_strcmp0(name, mark->name) &&
	    !g_strcmp0(uuid, mark->uuid))
		return;

	g_autofree char *place = ledger_session_labels(view);
	g_autofree char *named = exposition_labels(place, "vm", name ? name : "unknown");
	g_autofree char *own = exposition_labels(named, "vm_uuid", uuid);

	join(ledger, guests, mark, own, vcpu->index);
	g_free(mark->name);
	g_free(mark->uuid);
	mark->name = g_steal_pointer(&name);
	mark->uuid = g_strdup(uuid);
	mark->index = vcpu->index;
}

static void visit_vcpu(struct ledger *ledger, const struct session_mark *owner,
		       const struct view *view, const struct vcpu *vcpu, bool last)
{
	const int64_t key[] = { vcpu->found_at, vcpu->tid };
	struct vcpu_mark *mark = g_hash_table_lookup(owner->vcpus, key);
	GTree *guests = owner->account->base.parts;
	const bool is_new = !mark;

	if (is_new) {
		mark = g_new(struct vcpu_mark, 1);
		*mark = (struct vcpu_mark){ vcpu->found_at, vcpu->tid, .visited = true };
		g_hash_table_add(owner->vcpus, mark);
	}
	mark->visited = true;
	if (!mark->summed)
		follow_name(ledger, guests, mark, view, vcpu);
	if (!mark->summed && mark->account->holders == 1 &&
	    (is_in_crowd(guests, view->host, vcpu) ||
	     (is_new && ledger->guest_bytes > LEDGER_GUEST_BYTES)))
		join_others(ledger, guests, mark, view);
	mark->guest->base.seen_at = owner->account->base.seen_at;
	take_vcpu(mark, view->host, vcpu, last);
	if (last)
		g_hash_table_remove(owner->vcpus, mark);
}

static void visit_departed(struct ledger *ledger, struct session_mark *owner,
			   const struct view *view)
{
	const struct vcpus *vcpus = &view->host->vcpus;

	for (const GList *link = vcpus->departed.tail;
	     link && owner->departures < vcpus->departures; link = link->prev, owner->departures++)
		visit_vcpu(ledger, owner, view, link->data, true);
	ledger->refused += vcpus->departures - owner->departures;
	owner->departures = vcpus->departures;
}

static gboolean is_forgotten(gpointer key, gpointer value, gpointer unused)
{
	struct vcpu_mark *mark = value;
	const bool forgotten = !mark->visited;

	(void) key, (void) unused;
	mark->visited = false;
	return forgotten;
}

static struct container_mark *open_container(struct ledger *ledger, GTree *accounts,
					     const struct view *view, const struct cgroup *cgroup)
{
	g_autofree char *place = ledger_session_labels(view);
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

	g_autofree char *labels = ledger_session_labels(view);

	mark = g_new0(struct session_mark, 1);
	mark->boot = view->boot;
	mark->vcpus = g_hash_table_new_full(hash_vcpu_mark, same_vcpu_mark, vcpu_mark_free, NULL);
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
	visit_departed(ledger, mark, view);
	for (const GList *link = host->vcpus.present.head; link; link = link->next)
		visit_vcpu(ledger, mark, view, link->data, last);
	g_hash_table_foreach_remove(mark->vcpus, is_forgotten, NULL);
}

void ledger_take_departed(struct ledger *ledger, const struct view *view, double now)
{
	if (!view->host->vcpus.departures)
		return;

	struct session_mark *mark = get_mark(ledger, view);

	mark->account->base.seen_at = now;
	visit_departed(ledger, mark, view);
}

static size_t guest_bytes(const char *labels, const struct account *guest)
{
	size_t bytes = bytes_of(GUEST_LINES, labels);

	for (GTreeNode *node = g_tree_node_first(guest->parts); node; node = g_tree_node_next(node))
		bytes += bytes_of(VCPU_LINES, g_tree_node_key(node));
	return bytes;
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
			ledger->guest_bytes -= guest_bytes(g_tree_node_key(node), account);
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
