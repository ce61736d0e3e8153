#include "providers/explain/crew.h"

#include "providers/sched/running.h"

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

static GArray *list_waits(const struct sched *sched, GHashTable *threads, int64_t from, int64_t to,
			  int64_t shortest)
{
	GArray *waits = g_array_new(FALSE, FALSE, sizeof(struct holdup));
	GHashTableIter each;
	gpointer thread;

	for (g_hash_table_iter_init(&each, threads);
	     g_hash_table_iter_next(&each, &thread, NULL);) {
		if (!thread_stirred_since(thread, from))
			continue;

		struct status_cursor cursor = status_seek(sched, thread, from, to);

		for (struct status status; status_next(&cursor, &status);) {
			const struct holdup wait = { thread, status.cpu, status.from, status.to };

			if (state_is_waiting(status.state) &&
			    wait.to - wait.from >= MAX(shortest, 1) &&
			    model_cpu(sched->model, wait.cpu))
				g_array_append_val(waits, wait);
		}
	}
	g_array_sort(waits, compare_places);
	return waits;
}

/* Appends the parts of `whole` in which none of the crew had the CPU. */
static void add_holdups(const struct model *model, GHashTable *threads, struct holdup whole,
			GArray *holdups)
{
	struct series_cursor cursor =
		series_seek(&model->cpus[whole.cpu]->running.tenures, whole.from, whole.to);

	for (struct span span; series_next(&cursor, &span);) {
		const struct holdup part = { whole.thread, whole.cpu, whole.from, span.from };

		if (!g_hash_table_contains(threads, tenure_of(model, &span).thread))
			continue;
		if (part.from < part.to)
			g_array_append_val(holdups, part);
		whole.from = span.to;
	}
	if (whole.from < whole.to)
		g_array_append_val(holdups, whole);
}

GArray *crew_holdups(const struct sched *sched, GHashTable *threads, int64_t from, int64_t to,
		     int64_t shortest)
{
	GArray *waits = list_waits(sched, threads, MIN(MAX(from, sched->model->history.start), to),
				   to, shortest);

	if (g_hash_table_size(threads) == 1)
		return waits;

	GArray *holdups = g_array_new(FALSE, FALSE, sizeof(struct holdup));
	const struct holdup *all = (const struct holdup *) waits->data;

	for (guint i = 0; i < waits->len;) {
		struct holdup whole = all[i++];

		for (; i < waits->len && all[i].cpu == whole.cpu && all[i].from < whole.to; i++)
			whole.to = MAX(whole.to, all[i].to);
		add_holdups(sched->model, threads, whole, holdups);
	}
	g_array_unref(waits);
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

/* A holder whose cgroup is not known may be one of the crew. */
static bool is_delay(const struct model *model, const struct thread *waiting,
		     const struct span *span)
{
	const struct tenure tenure = tenure_of(model, span);

	if (!tenure.known || tenure.thread)
		return tenure.known && thread_cgroup(tenure.thread);
	return span->to - span->from >= WAKE_LATENCY_NS && cgroup_limiter(thread_cgroup(waiting));
}

static bool counts(const struct model *model, const struct holdup *holdup, const struct span *span,
		   struct holder_filter *filter)
{
	const struct thread *holder = tenure_of(model, span).thread;

	return !filter ||
	       filter->counts(filter,
			      &(struct holding){ holder,
						 holder_kind(holder, holdup->thread, span->from),
						 holdup->cpu, span->to - span->from });
}

int64_t crew_delay(const struct sched *sched, GHashTable *threads, int64_t from, int64_t to,
		   struct holder_filter *filter)
{
	g_autoptr(GArray) holdups = crew_holdups(sched, threads, from, to, 0);
	g_autoptr(GArray) delays = g_array_new(FALSE, FALSE, sizeof(struct holdup));
	int64_t total = 0;

	for (guint i = 0; i < holdups->len; i++) {
		const struct holdup *holdup = &g_array_index(holdups, struct holdup, i);
		struct series_cursor cursor =
			series_seek(&sched->model->cpus[holdup->cpu]->running.tenures, holdup->from,
				    holdup->to);

		for (struct span span; series_next(&cursor, &span);) {
			const struct holdup delay = { holdup->thread, holdup->cpu, span.from,
						      span.to };

			if (is_delay(sched->model, holdup->thread, &span) &&
			    counts(sched->model, holdup, &span, filter))
				g_array_append_val(delays, delay);
		}
	}
	g_array_sort(delays, compare_starts);
	for (guint i = 0; i < delays->len; i++) {
		const struct holdup *delay = &g_array_index(delays, struct holdup, i);

		total += MAX(0, delay->to - MAX(from, delay->from));
		from = MAX(from, delay->to);
	}
	return total;
}
