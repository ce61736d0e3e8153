#include "providers/explain/crew.h"

#include "providers/explain/indexing.h"

/* An idle CPU may take this long to wake up. */
#define WAKE_LATENCY_NS NS_PER_MS

static void clear_crew(gpointer crew)
{
	g_hash_table_unref(((struct crew *) crew)->threads);
}

GArray *crews_gather(const struct model *model, int64_t since, crew_key *key_of, void *context)
{
	g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);
	GArray *crews = g_array_new(FALSE, FALSE, sizeof(struct crew));

	g_array_set_clear_func(crews, clear_crew);
	for (struct thread *thread = NULL; (thread = threads_next(&model->threads, thread));) {
		struct crew crew = { thread_stirred_since(thread, since) ? key_of(thread, context)
									 : NULL,
				     NULL };

		if (!crew.key)
			continue;
		crew.threads = g_hash_table_lookup(by_key, crew.key);
		if (!crew.threads) {
			crew.threads = g_hash_table_new(NULL, NULL);
			g_hash_table_insert(by_key, (gpointer) crew.key, crew.threads);
			g_array_append_val(crews, crew);
		}
		g_hash_table_add(crew.threads, thread);
	}
	return crews;
}

static gint compare_starts(gconstpointer a, gconstpointer b)
{
	const struct holdup *left = a, *right = b;

	if (left->from != right->from)
		return left->from < right->from ? -1 : 1;
	return (left->thread->serial > right->thread->serial) -
	       (left->thread->serial < right->thread->serial);
}

static gint compare_places(gconstpointer a, gconstpointer b)
{
	const struct holdup *left = a, *right = b;

	return left->cpu != right->cpu ? left->cpu - right->cpu : compare_starts(a, b);
}

/* Appends the crew's waits, and its runs unless those are NULL, each by CPU and time. */
static void list_stretches(const struct sched *sched, GHashTable *threads, int64_t from, int64_t to,
			   int64_t shortest, GArray *waits, GArray *runs)
{
	GHashTableIter each;
	gpointer thread;

	for (g_hash_table_iter_init(&each, threads);
	     g_hash_table_iter_next(&each, &thread, NULL);) {
		if (!thread_stirred_since(thread, from))
			continue;

		struct status_cursor cursor = status_seek(sched, thread, from, to);

		for (struct status status; status_next(&cursor, &status);) {
			const struct holdup stretch = { thread, status.cpu, status.from,
							status.to };

			if (state_is_waiting(status.state) &&
			    stretch.to - stretch.from >= MAX(shortest, 1) &&
			    model_cpu(sched->model, stretch.cpu))
				g_array_append_val(waits, stretch);
			else if (runs && status.state == THREAD_RUNNING)
				g_array_append_val(runs, stretch);
		}
	}
	g_array_sort(waits, compare_places);
	if (runs)
		g_array_sort(runs, compare_places);
}

/* Appends the parts of `whole` that are in none of the runs. Moves `*next` past earlier ones. */
static void add_holdups(struct holdup whole, const GArray *runs, guint *next, GArray *holdups)
{
	for (; *next < runs->len; ++*next) {
		const struct holdup *run = &g_array_index(runs, struct holdup, *next);
		const struct holdup part = { whole.thread, whole.cpu, whole.from, run->from };

		if (run->cpu < whole.cpu || (run->cpu == whole.cpu && run->to <= whole.from))
			continue;
		if (run->cpu > whole.cpu || run->from >= whole.to)
			break;
		if (part.from < part.to)
			g_array_append_val(holdups, part);
		whole.from = run->to;
		if (run->to > whole.to)
			break;
	}
	if (whole.from < whole.to)
		g_array_append_val(holdups, whole);
}

GArray *crew_holdups(const struct sched *sched, GHashTable *threads, int64_t from, int64_t to,
		     int64_t shortest)
{
	const bool is_alone = g_hash_table_size(threads) == 1;
	g_autoptr(GArray) waits = g_array_new(FALSE, FALSE, sizeof(struct holdup));
	g_autoptr(GArray) runs = is_alone ? NULL : g_array_new(FALSE, FALSE, sizeof(struct holdup));

	list_stretches(sched, threads, MIN(MAX(from, sched->model->history.start), to), to,
		       shortest, waits, runs);
	if (is_alone)
		return g_steal_pointer(&waits);

	GArray *holdups = g_array_new(FALSE, FALSE, sizeof(struct holdup));
	const struct holdup *all = (const struct holdup *) waits->data;

	for (guint i = 0, next_run = 0; i < waits->len;) {
		struct holdup whole = all[i++];

		for (; i < waits->len && all[i].cpu == whole.cpu && all[i].from < whole.to; i++)
			whole.to = MAX(whole.to, all[i].to);
		add_holdups(whole, runs, &next_run, holdups);
	}
	return holdups;
}

int crew_split(const struct sched *sched, GHashTable *threads, int64_t from, int64_t to,
	       struct time_split *split)
{
	GHashTableIter each;
	gpointer thread;
	int ran = 0;

	for (g_hash_table_iter_init(&each, threads);
	     g_hash_table_iter_next(&each, &thread, NULL);) {
		const int64_t before = split->run;

		status_split(sched, thread, from, to, split);
		ran += split->run > before;
	}
	return ran;
}

size_t crew_count_spans(GHashTable *threads, int64_t from, int64_t to, size_t limit)
{
	GHashTableIter each;
	gpointer thread;
	size_t count = 0;

	for (g_hash_table_iter_init(&each, threads);
	     g_hash_table_iter_next(&each, &thread, NULL);) {
		struct series_cursor cursor =
			series_seek(&((const struct thread *) thread)->states, from, to);

		for (struct span span; count < limit && series_next(&cursor, &span);)
			count++;
	}
	return count;
}

const struct thread *crew_worst(const struct sched *sched, GHashTable *threads, int64_t from,
				int64_t to)
{
	const struct thread *worst = NULL;
	int64_t most = 0;
	GHashTableIter each;
	gpointer key;

	for (g_hash_table_iter_init(&each, threads); g_hash_table_iter_next(&each, &key, NULL);) {
		const struct thread *thread = key;
		struct time_split split = { 0 };

		status_split(sched, thread, from, to, &split);
		if (!worst || split.wait > most ||
		    (split.wait == most && thread->serial < worst->serial)) {
			worst = thread;
			most = split.wait;
		}
	}
	return worst;
}

/* Whether a tenure delays a crew that waits meanwhile. */
enum delaying {
	DELAYS,
	MAY_DELAY, /* the idle task's does if it is long, and the crew has a quota */
	DOES_NOT_DELAY,
};

struct delay_lens {
	struct crowd_lens lens;
	struct holder_filter *filter; /* may be NULL */
	const struct thread *waiting;
};

static struct crowd_role role_in_delay(const struct crowd_lens *lens, struct tenure tenure,
				       int64_t time)
{
	const struct delay_lens *self = (const struct delay_lens *) lens;
	const struct holding holding = { tenure.thread,
					 holder_kind(tenure.thread, self->waiting, time),
					 .cpu = ID_UNKNOWN };
	/* A holder whose cgroup is not known may be one of the crew. */
	const bool counts = tenure.known && (!tenure.thread || thread_cgroup(tenure.thread)) &&
			    (!self->filter || self->filter->counts(self->filter, &holding));
	const enum delaying class = !counts ? DOES_NOT_DELAY : tenure.thread ? DELAYS : MAY_DELAY;

	return (struct crowd_role){ NULL, (int) class, (int) class };
}

/* Returns the number of tenures. */
static size_t walk_delays(const struct model *model, const struct delay_lens *lens,
			  struct holdup holdup, GArray *delays)
{
	struct series_cursor cursor =
		series_seek(&model->cpus[holdup.cpu]->running.tenures, holdup.from, holdup.to);
	size_t count = 0;

	for (struct span span; series_next(&cursor, &span); count++) {
		const struct holdup delay = { holdup.thread, holdup.cpu, span.from, span.to };
		const int class =
			role_in_delay(&lens->lens, tenure_of(model, &span), span.from).as_stranger;

		if (class == DELAYS ||
		    (class == MAY_DELAY && span.to - span.from >= WAKE_LATENCY_NS &&
		     cgroup_limiter(thread_cgroup(holdup.thread))))
			g_array_append_val(delays, delay);
	}
	return count;
}

/* On a crowded CPU nearly every tenure delays, so halving finds the few others soon. */
static void look_up_delays(const struct model *model, const struct delay_lens *lens,
			   const struct crowd *crowd, struct holdup holdup, GArray *delays)
{
	const struct stay stay = { holdup.thread, NULL, holdup.from, holdup.to };
	int64_t ns[CROWD_CLASS_COUNT] = { 0 };
	struct span middle;

	crowd_split(crowd, &stay, ns);
	if (ns[DELAYS] == holdup.to - holdup.from) {
		g_array_append_val(delays, holdup);
		return;
	}
	if (!ns[DELAYS] && !ns[MAY_DELAY])
		return;
	if (!crowd_saves_work(crowd, &stay) ||
	    !series_entry_at(&model->cpus[holdup.cpu]->running.tenures,
			     holdup.from + (holdup.to - holdup.from) / 2, &middle) ||
	    (middle.from <= holdup.from && middle.to >= holdup.to)) {
		walk_delays(model, lens, holdup, delays);
		return;
	}

	const int64_t cut = middle.from > holdup.from ? middle.from : middle.to;

	look_up_delays(model, lens, crowd,
		       (struct holdup){ holdup.thread, holdup.cpu, holdup.from, cut }, delays);
	look_up_delays(model, lens, crowd,
		       (struct holdup){ holdup.thread, holdup.cpu, cut, holdup.to }, delays);
}

static void add_delays(struct model *model, struct holdup holdup, struct holder_filter *filter,
		       GArray *delays)
{
	/* Only a filter can tell a guest's own threads from others, and that makes the roles its
	 * own. */
	const bool is_shared = !filter || !holdup.thread->guest;
	const struct delay_lens lens = { { role_in_delay, filter ? filter->key : NULL, NULL },
					 filter,
					 holdup.thread };
	struct cpu *cpu = model->cpus[holdup.cpu];
	const struct crowd *crowd = is_shared ? indexing_find(cpu, &lens.lens, holdup.from) : NULL;

	if (crowd) {
		look_up_delays(model, &lens, crowd, holdup, delays);
		return;
	}

	const size_t walked = walk_delays(model, &lens, holdup, delays);

	if (is_shared)
		indexing_note_walk(model, cpu, &lens.lens, holdup.from, walked);
}

int64_t crew_delay(const struct sched *sched, GHashTable *threads, int64_t from, int64_t to,
		   struct holder_filter *filter)
{
	g_autoptr(GArray) holdups = crew_holdups(sched, threads, from, to, 0);
	g_autoptr(GArray) delays = g_array_new(FALSE, FALSE, sizeof(struct holdup));
	int64_t total = 0;

	for (guint i = 0; i < holdups->len; i++)
		add_delays(sched->model, g_array_index(holdups, struct holdup, i), filter, delays);
	g_array_sort(delays, compare_starts);
	for (guint i = 0; i < delays->len; i++) {
		const struct holdup *delay = &g_array_index(delays, struct holdup, i);

		total += MAX(0, delay->to - MAX(from, delay->from));
		from = MAX(from, delay->to);
	}
	return total;
}
