#include "providers/explain/why.h"

#include "providers/explain/quota.h"
#include "providers/join/thefts.h"
#include "providers/sched/loss.h"
#include "providers/sched/running.h"
#include "providers/sched/status.h"

/* A search of a series costs about as much as this many spans in a row. */
#define SEARCH_WORK 4

struct walk {
	struct why *why;
	const struct sleeps *sleeps;
	const struct sched *sched;
	GHashTable *causes;
	bool only_sleeps;
	int64_t work_left;
	const struct member *member; /* NULL unless it may cross into a host */
	const struct link *crossed;  /* in a walk that has */
};

/* One thread of a chain, over a part of the range. */
struct stretch {
	const struct thread *thread;
	const struct chain_link *chain;
	const struct kernel_stack *stack; /* of the last sleep on the way to it */
	int64_t from, to;
};

/* A stretch in which one thread, or the idle task, had a guest's CPU. */
struct crossing {
	struct walk *walk;
	struct stretch stretch;
	const struct thread *holder;
	int64_t left; /* ns that have yet to be explained */
};

static void explain(struct walk *walk, struct stretch stretch);
static void explain_wait(struct walk *walk, struct stretch stretch, int32_t cpu);

static guint hash_cause(gconstpointer key)
{
	const struct cause *cause = key;

	return (GPOINTER_TO_UINT(cause->chain) * 31 + GPOINTER_TO_UINT(cause->holder)) * 31 +
	       (cause->asleep ? GPOINTER_TO_UINT(cause->stack) : 0) + cause->source * 16U +
	       cause->kind;
}

static gboolean same_cause(gconstpointer a, gconstpointer b)
{
	const struct cause *left = a, *right = b;

	return left->kind == right->kind && left->asleep == right->asleep &&
	       left->source == right->source && left->chain == right->chain &&
	       left->holder == right->holder && left->cgroup == right->cgroup &&
	       left->crossed == right->crossed && (!left->asleep || left->stack == right->stack);
}

static guint hash_link(gconstpointer key)
{
	const struct chain_link *link = key;

	return GPOINTER_TO_UINT(link->before) * 31 + link->thread->ref;
}

static gboolean same_link(gconstpointer a, gconstpointer b)
{
	const struct chain_link *left = a, *right = b;

	return left->before == right->before && left->thread == right->thread;
}

static struct stretch part_of(struct stretch stretch, int64_t from, int64_t to)
{
	stretch.from = MAX(stretch.from, from);
	stretch.to = MIN(stretch.to, to);
	return stretch;
}

/* Adds `ns` of the stretch to the cause that is like `key`. */
static void charge_some(struct walk *walk, const struct stretch *stretch, struct cause key,
			int64_t ns)
{
	if (ns <= 0)
		return;
	key.chain = stretch->chain;
	key.stack = stretch->stack;
	key.crossed = walk->crossed;

	struct cause *cause = g_hash_table_lookup(walk->causes, &key);

	if (!cause && walk->why->causes->len >= WHY_CAUSE_LIMIT) {
		walk->why->cut_short = true;
		key = (struct cause){ CAUSE_UNKNOWN, .cpu = ID_UNKNOWN };
		cause = g_hash_table_lookup(walk->causes, &key);
	}
	if (!cause) {
		cause = g_memdup2(&key, sizeof(key));
		g_hash_table_add(walk->causes, cause);
		g_ptr_array_add(walk->why->causes, cause);
	}
	cause->ns += ns;
	if (ns > cause->longest) {
		cause->longest = ns;
		cause->longest_end = stretch->to;
		cause->cpu = key.cpu;
		cause->stack = key.stack;
	}
}

static void charge(struct walk *walk, struct stretch stretch, struct cause key)
{
	charge_some(walk, &stretch, key, stretch.to - stretch.from);
}

static void charge_unknown(struct walk *walk, struct stretch stretch, bool asleep)
{
	charge(walk, stretch, (struct cause){ CAUSE_UNKNOWN, asleep, .cpu = ID_UNKNOWN });
}

static bool spend(struct walk *walk, int64_t work)
{
	walk->work_left -= work;
	walk->why->cut_short |= walk->work_left < 0;
	return walk->work_left >= 0;
}

static void explain_theft(void *context, const struct theft *theft)
{
	struct crossing *crossing = context;
	const int64_t ns = MIN(theft->to - theft->from, crossing->left);
	struct walk walk = *crossing->walk;

	if (theft->thread != crossing->holder || ns <= 0)
		return;
	walk.sched = theft->link->alignment.vm.sched;
	walk.member = NULL;
	walk.crossed = theft->link;
	explain_wait(&walk,
		     (struct stretch){ theft->vcpu, crossing->stretch.chain,
				       crossing->stretch.stack, theft->from, theft->from + ns },
		     theft->host_cpu);
	crossing->walk->work_left = walk.work_left;
	crossing->left -= ns;
}

/* Explains as much of `ns` as the host took from the stretch's CPU, and returns the rest. */
static int64_t cross(struct walk *walk, struct stretch stretch, int32_t cpu,
		     const struct thread *holder, int64_t ns)
{
	struct crossing crossing = { walk, stretch, holder, ns };
	struct theft_visitor visitor = { explain_theft, &crossing, walk->work_left };
	const int64_t allowed = visitor.work;

	if (!walk->member || !walk->member->was_guest || cpu == ID_UNKNOWN)
		return ns;
	thefts_visit_guest(walk->member, cpu, stretch.from, stretch.to, &visitor);
	if (spend(walk, allowed - visitor.work + 1))
		return crossing.left;
	charge_some(walk, &stretch, (struct cause){ CAUSE_UNKNOWN, .cpu = ID_UNKNOWN },
		    crossing.left);
	return 0;
}

static void explain_run(struct walk *walk, struct stretch stretch, int32_t cpu)
{
	const struct series *series = interrupts_of(walk->sleeps->interrupts, cpu);
	struct series_cursor cursor = series_seek(series, stretch.from, stretch.to);
	int64_t own = stretch.to - stretch.from;

	walk->work_left -= series->open ? SEARCH_WORK : 0;
	for (struct span span; series_next(&cursor, &span);) {
		if (!spend(walk, 1)) {
			charge_unknown(walk, part_of(stretch, span.from, stretch.to), false);
			own -= stretch.to - span.from;
			break;
		}
		if (!span.value)
			continue;
		charge(walk, part_of(stretch, span.from, span.to),
		       (struct cause){ CAUSE_INTERRUPT, .source = (source_id) span.value,
				       .cpu = cpu });
		own -= span.to - span.from;
	}
	charge_some(walk, &stretch, (struct cause){ CAUSE_RUNNING, .cpu = cpu },
		    cross(walk, stretch, cpu, stretch.thread, own));
}

static void explain_holders(struct walk *walk, struct stretch stretch, int32_t id)
{
	const struct model *model = walk->sched->model;
	const struct cpu *cpu = model_cpu(model, id);
	struct series_cursor cursor = { 0 };
	int64_t unknown = stretch.to - stretch.from;

	walk->work_left -= SEARCH_WORK;
	if (cpu)
		cursor = series_seek(&cpu->running.tenures, stretch.from, stretch.to);
	for (struct span span; series_next(&cursor, &span) && spend(walk, 1);) {
		const struct tenure tenure = tenure_of(model, &span);

		if (!tenure.known || tenure.thread == stretch.thread)
			continue;

		const struct stretch part = part_of(stretch, span.from, span.to);
		const int64_t ns = part.to - part.from;

		/* A guest's idle CPU is slow to take a thread if its vCPU has to wait. */
		charge_some(walk, &part,
			    (struct cause){ CAUSE_PREEMPTED, .holder = tenure.thread, .cpu = id },
			    tenure.thread ? ns : cross(walk, part, id, NULL, ns));
		unknown -= span.to - span.from;
	}
	charge_some(walk, &stretch, (struct cause){ CAUSE_UNKNOWN, .cpu = ID_UNKNOWN }, unknown);
}

static void explain_wait(struct walk *walk, struct stretch stretch, int32_t cpu)
{
	const struct cgroup *cgroup = thread_cgroup(stretch.thread);

	for (struct throttle throttle;
	     quota_next_throttle(cgroup, cpu, stretch.from, stretch.to, &throttle) &&
	     spend(walk, SEARCH_WORK);
	     stretch.from = throttle.to) {
		explain_holders(walk, part_of(stretch, stretch.from, throttle.from), cpu);
		charge(walk, part_of(stretch, throttle.from, throttle.to),
		       (struct cause){ CAUSE_THROTTLED, .cgroup = throttle.by, .cpu = cpu });
	}
	explain_holders(walk, stretch, cpu);
}

/* Makes the stretch that of a thread which its own thread waited on. False at a limit. */
static bool step_to(struct walk *walk, struct stretch *stretch, const struct thread *thread)
{
	const struct chain_link key = { stretch->chain, thread,
					stretch->chain ? stretch->chain->depth + 1 : 1, 0 };
	struct chain_link *link = g_hash_table_lookup(walk->why->links, &key);

	if (!link && (key.depth > WHY_DEPTH_LIMIT ||
		      g_hash_table_size(walk->why->links) == WHY_CAUSE_LIMIT)) {
		walk->why->cut_short = true;
		return false;
	}
	if (!link)
		g_hash_table_add(walk->why->links, link = g_memdup2(&key, sizeof(key)));
	link->last_seen = stretch->to;
	stretch->chain = link;
	stretch->thread = thread;
	return true;
}

/* The thread does its work until `until`. After that, the wake-up that it began is on its way. */
static void follow(struct walk *walk, struct stretch stretch, const struct thread *thread,
		   int64_t until)
{
	if (!thread || !step_to(walk, &stretch, thread)) {
		charge_unknown(walk, stretch, true);
		return;
	}
	explain(walk, part_of(stretch, stretch.from, until));
	charge(walk, part_of(stretch, until, stretch.to),
	       (struct cause){ CAUSE_RUNNING, .cpu = ID_UNKNOWN });
}

/* When the last loss ended that had begun by then, or 0. */
static int64_t lossless_from(const struct sched *sched, int64_t time)
{
	struct span span;

	return series_at(&sched->losses.kernel.ends, time, &span) ? (int64_t) span.payload[0] : 0;
}

/* The stretch is within a sleep from `from` to `to`, which is INT64_MAX if that goes on. */
static void explain_sleep(struct walk *walk, struct stretch stretch, int64_t from, int64_t to)
{
	static const enum cause_kind kinds[] = {
		[PURPOSE_KERNEL] = CAUSE_INTERRUPT, [PURPOSE_TIMER] = CAUSE_TIMER,
		[PURPOSE_DISK] = CAUSE_DISK,	    [PURPOSE_NETWORK] = CAUSE_NETWORK,
		[PURPOSE_DEVICE] = CAUSE_DEVICE,
	};
	const struct sleeps *sleeps = walk->sleeps;
	const struct waker waker = to == INT64_MAX ? (struct waker){ 0 }
						   : sleeps_waker(sleeps, stretch.thread, from, to);
	/* It may have woken and gone back to sleep among lost events. */
	const int64_t certain_from = lossless_from(walk->sched, to);

	walk->work_left -= 2 * SEARCH_WORK;
	stretch.stack = certain_from > from ? NULL : sleeps_stack(sleeps, stretch.thread, from, to);
	charge_unknown(walk, part_of(stretch, from, certain_from), true);
	stretch = part_of(stretch, certain_from, to);
	if (stretch.from >= stretch.to)
		return;
	if (waker.time < certain_from && from < certain_from)
		charge_unknown(walk, stretch, true);
	else if (waker.source)
		charge(walk, stretch,
		       (struct cause){ kinds[source_at(&sleeps->interrupts->sources, waker.source)
						     ->purpose],
				       true, waker.source, .cpu = ID_UNKNOWN });
	else
		follow(walk, stretch, waker.thread, waker.time);
}

/* The stretch is before `first`, the thread's first state: it was asleep, or not yet forked. */
static void explain_prelude(struct walk *walk, struct stretch stretch, const struct status *first)
{
	const struct thread *parent = sleeps_parent(walk->sleeps, stretch.thread);

	if (parent && stretch.chain)
		follow(walk, stretch, parent, stretch.to);
	else if (!parent && first->state == THREAD_WOKEN)
		explain_sleep(walk, stretch, walk->sched->model->began, first->from);
	else
		charge_unknown(walk, stretch, false);
}

static void explain_status(struct walk *walk, struct stretch stretch, const struct status *status)
{
	if (status->state == THREAD_BLOCKED)
		explain_sleep(walk, stretch, status->from, status->to);
	else if (status->state == THREAD_RUNNING)
		explain_run(walk, stretch, status->cpu);
	else if (state_is_waiting(status->state))
		explain_wait(walk, stretch, status->cpu);
	else if (status->state == THREAD_FORKED)
		follow(walk, stretch, sleeps_parent(walk->sleeps, stretch.thread), stretch.to);
	else
		charge_unknown(walk, stretch, false);
}

static void explain(struct walk *walk, struct stretch stretch)
{
	const bool all = stretch.chain || !walk->only_sleeps;
	struct status_cursor cursor = status_seek_uncut(walk->sched, stretch.thread, stretch.from);
	struct status status;

	walk->work_left -= SEARCH_WORK;
	while (stretch.from < stretch.to && status_next(&cursor, &status) && spend(walk, 1)) {
		const struct stretch part = part_of(stretch, status.from, status.to);

		if (all && status.from > stretch.from)
			explain_prelude(walk, part_of(stretch, stretch.from, status.from), &status);
		if (part.from < part.to && (all || status.state == THREAD_BLOCKED))
			explain_status(walk, part, &status);
		stretch.from = MAX(stretch.from, status.to);
	}
	if (all)
		charge_unknown(walk, stretch, false);
}

static gint compare_causes(gconstpointer a, gconstpointer b)
{
	const struct cause *left = *(struct cause *const *) a, *right = *(struct cause *const *) b;

	return (left->ns < right->ns) - (left->ns > right->ns);
}

void why_explain(struct why *why, const struct member *session, const struct why_request *request)
{
	const struct sleeps *sleeps = session->sleeps;
	g_autoptr(GHashTable) causes = g_hash_table_new(hash_cause, same_cause);
	struct walk walk = { why,
			     sleeps,
			     sleeps->sched,
			     causes,
			     request->only_sleeps,
			     (int64_t) request->work,
			     .member = session };
	const struct stretch whole = { request->thread, .from = request->from, .to = request->to };
	const int64_t start = sleeps->sched->model->history.start;

	*why = (struct why){ g_ptr_array_new_with_free_func(g_free),
			     g_hash_table_new_full(hash_link, same_link, g_free, NULL), false };
	if (!request->only_sleeps)
		charge_unknown(&walk, part_of(whole, whole.from, start), false);
	explain(&walk, part_of(whole, start, whole.to));
	g_ptr_array_sort(why->causes, compare_causes);
}

void why_release(struct why *why)
{
	g_ptr_array_unref(why->causes);
	g_hash_table_unref(why->links);
}

const char *cause_kind_name(enum cause_kind kind)
{
	static const char *const names[CAUSE_KIND_COUNT] = {
		"unknown", "running", "interrupt", "preempted", "throttled",
		"timer",   "disk",    "network",   "device",
	};

	return names[kind];
}
