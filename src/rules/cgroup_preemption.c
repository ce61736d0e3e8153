/* cgroup_preemption: other cgroups, or a quota, keep a cgroup's threads waiting for too long. */
#include "providers/explain/crew.h"
#include "providers/sched/loss.h"
#include "src/rules/cgroup_choice.h"
#include "src/rules/suspects.h"

#define DEFAULT_BELOW 10.0
/* The inventory tells of every process within this time. */
#define REVIEW_NS (6 * NS_PER_S)

/* Of a subject that was delayed in the last second. */
struct delays {
	struct cgroup *cgroup; /* a reference */
	uint32_t ticks[TICKS_PER_S];
};

struct state {
	GHashTable *delays;   /* by the subject's serial */
	GHashTable *subjects; /* of the threads in each cgroup, by its serial */
	int64_t reviewed_at;
	int64_t unplaced; /* ns since then that threads of no known cgroup have run or waited */
};

/* The key of those threads' crew. */
static const char unplaced_key;

static void free_delays(gpointer delays)
{
	cgroup_unref(((struct delays *) delays)->cgroup);
	g_free(delays);
}

static void start(struct rule_run *run)
{
	const struct state state = {
		.delays = g_hash_table_new_full(NULL, NULL, NULL, free_delays),
		.subjects = g_hash_table_new(NULL, NULL),
	};

	run->state = g_memdup2(&state, sizeof(state));
}

static void stop(struct rule_run *run)
{
	const struct state *state = run->state;

	g_hash_table_unref(state->delays);
	g_hash_table_unref(state->subjects);
}

/* An alert's id is made of `level`, so that is the kernel's id, which every watcher has. */
static struct subject subject_of(const struct cgroup *cgroup)
{
	return (struct subject){ ID_UNKNOWN, (uint32_t) cgroup->id, (int64_t) cgroup->serial };
}

static struct delays *find_delays(const struct rule_run *run, struct subject subject)
{
	return g_hash_table_lookup(((const struct state *) run->state)->delays,
				   GSIZE_TO_POINTER(subject.instance));
}

static double percent_of(const struct delays *delays)
{
	int64_t sum = 0;

	for (size_t i = 0; delays && i < TICKS_PER_S; i++)
		sum += delays->ticks[i];
	return 100.0 * (double) sum / (double) NS_PER_S;
}

static bool has_subject(const struct rule *rule, const struct view *view, const void *cgroup)
{
	(void) view;
	return cgroup_chosen(rule->cgroup, cgroup);
}

/* A subject lasts as long as the cgroups in it, whose serials are never used again. */
static const void *key_of(const struct thread *thread, void *context)
{
	const struct rule_run *run = context;
	const struct cgroup *cgroup = thread_cgroup(thread);
	GHashTable *known = ((const struct state *) run->state)->subjects;
	gpointer subject;

	if (!cgroup)
		return &unplaced_key;
	if (g_hash_table_lookup_extended(known, GSIZE_TO_POINTER(cgroup->serial), NULL, &subject))
		return subject;
	subject = rule_takes(run, has_subject, cgroup)
			  ? (gpointer) cgroup_chosen(run->rule->cgroup, cgroup)
			  : NULL;
	g_hash_table_insert(known, GSIZE_TO_POINTER(cgroup->serial), subject);
	return subject;
}

/* It takes in the threads whose waits may not have been blamed yet. */
static GArray *gather(const struct rule_run *run)
{
	return crews_gather(&run->view->host->model, run->now - QUOTA_HISTORY_NS, key_of,
			    (void *) run);
}

/* The threads of the finding's subject among the crews, or NULL. */
static GHashTable *threads_of(const GArray *crews, const struct finding *finding)
{
	for (guint i = 0; i < crews->len; i++) {
		const struct crew *crew = &g_array_index(crews, struct crew, i);

		if (crew->key != &unplaced_key &&
		    subject_of(crew->key).instance == finding->subject.instance)
			return crew->threads;
	}
	return NULL;
}

/* Clears the ticks that have left the last second. Returns whether nothing is left. */
static gboolean age(gpointer serial, gpointer value, gpointer context)
{
	const struct rule_run *run = context;
	struct delays *delays = value;

	(void) serial;
	for (int64_t end = run->now; end > MAX(run->last_time, run->now - NS_PER_S); end -= TICK_NS)
		delays->ticks[end / TICK_NS % TICKS_PER_S] = 0;
	return percent_of(delays) == 0;
}

static const struct delays *measure(const struct rule_run *run, const struct crew *crew)
{
	const struct cgroup *cgroup = crew->key;
	struct suspects suspects;
	const int64_t delay = crew_delay(&run->view->host->sched, crew->threads, run->now - TICK_NS,
					 run->now, suspects_filter(&suspects, run));
	struct delays *delays = find_delays(run, subject_of(cgroup));

	if (!delay)
		return delays;
	if (!delays) {
		delays = g_memdup2(&(struct delays){ .cgroup = cgroup_ref(cgroup) },
				   sizeof(*delays));
		g_hash_table_insert(((const struct state *) run->state)->delays,
				    GSIZE_TO_POINTER(cgroup->serial), delays);
	}
	delays->ticks[run->now / TICK_NS % TICKS_PER_S] = (uint32_t) delay;
	return delays;
}

static void add_blame(const struct rule_run *run, GHashTable *threads, int64_t from, int64_t to,
		      struct blame *blame)
{
	struct suspects suspects;

	blame_crew(&run->view->host->sched, threads, from, to, suspects_filter(&suspects, run),
		   blame);
}

/* Blame covers the time since the breach, and at least the second that it fires on. */
static void blame(const struct rule_run *run, struct finding *finding, GHashTable *threads)
{
	const int64_t before = MAX(0, NS_PER_S - (int64_t) run->rule->pending_for);
	const int64_t from = MAX(finding->blamed_until, finding->since - before);
	int64_t to = run->now;
	GHashTableIter each;
	gpointer thread;

	for (g_hash_table_iter_init(&each, threads); g_hash_table_iter_next(&each, &thread, NULL);)
		to = MIN(to, quota_settled_until(thread_cgroup(thread), run->now));
	finding->blame.by_cgroup = true;
	finding->blamed_until = MAX(from, to);
	if (from < to)
		add_blame(run, threads, from, to, &finding->blame);
}

static void blame_rest(const struct rule_run *run, const struct finding *finding,
		       struct blame *rest)
{
	g_autoptr(GArray) crews = gather(run);
	GHashTable *threads = threads_of(crews, finding);

	if (threads)
		add_blame(run, threads, finding->blamed_until, run->now, rest);
}

static void consider(struct rule_run *run, const struct crew *crew)
{
	const struct subject subject = subject_of(crew->key);
	const struct delays *delays = measure(run, crew);
	const double percent = percent_of(delays);
	struct finding *finding = percent > run->rule->above
					  ? rule_breach(run, subject, percent)
					  : findings_find(&run->findings, subject);

	if (!finding)
		return;
	if (finding->breached)
		rule_trace_disturbance(run, finding, delays->ticks,
				       run->rule->above / 100 * TICK_NS);
	blame(run, finding, crew->threads);
}

/* Threads of no known cgroup are neither victims nor culprits, which matters if they are busy. */
static void review_unplaced(struct rule_run *run, const struct time_split *split)
{
	struct state *state = run->state;

	state->unplaced += split->run + split->wait;
	if (!state->reviewed_at)
		state->reviewed_at = run->now + REVIEW_NS;
	if (run->now <= state->reviewed_at)
		state->unplaced = 0;
	if (run->now - state->reviewed_at < REVIEW_NS)
		return;
	if ((double) state->unplaced > run->rule->above / 100 * REVIEW_NS)
		run->hindered_at[HINDRANCE_NO_CGROUP] = run->now;
	state->reviewed_at = run->now;
	state->unplaced = 0;
}

static void scan(struct rule_run *run)
{
	const struct state *state = run->state;
	const struct host *host = run->view->host;
	struct time_split unplaced = { 0 };

	g_hash_table_foreach_remove(state->delays, age, run);
	if (!host->model.cgroups.listed.length)
		return;
	/* The selector may have been reloaded, and cgroups come and go. */
	if (run->now % NS_PER_S == 0)
		g_hash_table_remove_all(state->subjects);

	g_autoptr(GArray) crews = gather(run);

	for (guint i = 0; i < crews->len; i++) {
		const struct crew *crew = &g_array_index(crews, struct crew, i);

		if (crew->key == &unplaced_key)
			crew_split(&host->sched, crew->threads, run->now - TICK_NS, run->now,
				   &unplaced);
		else
			consider(run, crew);
	}
	review_unplaced(run, &unplaced);
}

static double clear_threshold(const struct rule *rule)
{
	return rule->below != OPTION_UNSET ? rule->below : MIN(DEFAULT_BELOW, rule->above / 2);
}

/* Whether the last second is known on the CPUs that it has waited for. */
static bool is_certain(const struct rule_run *run, const struct finding *finding)
{
	const struct host *host = run->view->host;

	for (int32_t id = ID_UNKNOWN; (id = cpu_set_next(&finding->blame.cpus, id)) != ID_UNKNOWN;)
		if (loss_log_overlaps(&host->model.cpus[id]->losses, run->now - NS_PER_S, run->now))
			return false;
	return !losses_stopped(&host->sched);
}

static enum verdict judge(struct rule_run *run, struct finding *finding)
{
	finding->value = percent_of(find_delays(run, finding->subject));
	if (!is_certain(run, finding))
		return VERDICT_UNKNOWN;
	return finding->value < clear_threshold(run->rule) || finding->value == 0 ? VERDICT_CLEAR
										  : VERDICT_HOLD;
}

/* The thread that waited most stands for it in timelines, and is the one to ask `why` about. */
static void describe(const struct rule_run *run, const struct finding *finding,
		     struct evidence *evidence)
{
	g_autoptr(GArray) crews = gather(run);
	const struct thread *worst = crew_worst(&run->view->host->sched, threads_of(crews, finding),
						run->now - NS_PER_S, run->now);

	evidence->thread = name_thread(evidence->texts, run->view, worst, run->now);
	evidence->thread.cgroup =
		name_cgroup(evidence->texts, find_delays(run, finding->subject)->cgroup);
}

static bool is_complete(const struct rule *rule)
{
	return rule->cgroup;
}

static const struct option_row keys[] = {
	RULE_ABOVE(UNIT_PERCENT, "20%"),
	RULE_BELOW(UNIT_PERCENT),
	RULE_COMMON_KEYS("2s", "2s", "warning"),
	RULE_SELECTOR(cgroup, SELECT_CGROUPS),
	SUSPECT_KEYS,
	RULE_KEYS_END,
};

const struct rule_kind cgroup_preemption_rule = {
	.name = "cgroup_preemption",
	.keys = { keys, .size = sizeof(struct rule) },
	.topics = TOPICS_OF_SCHEDULER,
	.unit = UNIT_PERCENT,
	.evidence = EVIDENCE_DELAY,
	.scan = scan,
	.judge = judge,
	.describe = describe,
	.blame_rest = blame_rest,
	.start = start,
	.stop = stop,
	.is_complete = is_complete,
};
