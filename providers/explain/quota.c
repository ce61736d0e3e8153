#include "providers/explain/quota.h"

#include "providers/explain/crew.h"
#include "providers/explain/waits.h"

/* A quota is sampled each second until it throttles, and a throttle counts once it has ended. */
#define SAMPLE_LAG_NS (1300 * NS_PER_MS)
/* A sample is stamped this long after it was read, at most. */
#define SAMPLE_SLACK_NS (30 * NS_PER_MS)
/* Every quota is told of more often, so a longer silence means that samples were missed. */
#define SAMPLE_GAP_NS (11 * NS_PER_S)
#define SHORTEST_THROTTLE_NS (NS_PER_MS / 2)

/* One CPU's throttles. */
struct lane {
	struct series known; /* 1 while it is throttled */
	int64_t known_until;
	GArray *presumed; /* struct holdup, in order */
};

struct quota {
	struct cgroup *cgroup; /* a reference */
	int64_t limited_at;    /* the last tick at which it had a limit */
	uint64_t total;	       /* ns, as of the last sample */
	int64_t sampled_at;    /* 0 before the first */
	int64_t throttled_at;  /* of the last sample that had a gain, or 0 */
	int64_t owed;	       /* ns of gain that no holdup has had yet */
	int64_t ripe_until;    /* the holdups that ended by then have had their share */
	int64_t settled_until;
	int64_t usual;	  /* the length of its latest throttles */
	GPtrArray *lanes; /* by CPU, with NULL for those that have had none */

	/* For one tick. */
	bool sampled;
	struct wait long_wait;			     /* one that a rule may be about to report */
	GHashTable *threads;			     /* NULL unless it is being examined */
	int64_t sampled_quota_ns, sampled_period_ns; /* the limit at the last sample */
};

/* A holdup's bid for a gain. */
struct bid {
	int64_t weight, share;
	guint holdup;
};

void quotas_init(struct quotas *quotas, const struct sched *sched)
{
	*quotas = (struct quotas){ sched, g_ptr_array_new() };
}

static int64_t lag_of(const struct quota *quota)
{
	return SAMPLE_LAG_NS + quota->cgroup->period_ns;
}

static int64_t settled_until(const struct quota *quota, int64_t now)
{
	return MAX(quota->settled_until, now - lag_of(quota));
}

static void on_cgroup(void *self, const struct resolved_event *in)
{
	const struct quotas *quotas = self;
	const struct model *model = quotas->sched->model;
	struct cgroup *cgroup = cgroups_find(&model->cgroups, in->event->cgroup.id);

	if (!cgroup || !cgroup->is_limited || cgroup->quota)
		return;
	cgroup->quota = g_new(struct quota, 1);
	*cgroup->quota =
		(struct quota){ cgroup_ref(cgroup), model->now, .lanes = g_ptr_array_new() };
	g_ptr_array_add(quotas->all, cgroup->quota);
}

static void on_throttling(void *self, const struct resolved_event *in)
{
	const struct model *model = ((const struct quotas *) self)->sched->model;
	const struct cgroup *cgroup = cgroups_find(&model->cgroups, in->event->throttling.cgroup);
	struct quota *quota = cgroup ? cgroup->quota : NULL;
	const uint64_t total = in->event->throttling.ns;

	if (!quota)
		return;
	if (quota->sampled_at && model->now - quota->sampled_at < SAMPLE_GAP_NS) {
		const uint64_t gain = total > quota->total ? total - quota->total : 0;

		quota->owed +=
			(int64_t) MIN(gain, (uint64_t) (CPU_LIMIT * SAMPLE_GAP_NS - quota->owed));
		quota->throttled_at = gain ? model->now : quota->throttled_at;
		quota->sampled = true;
		if (gain) {
			quota->cgroup->last_quota_ns = quota->sampled_quota_ns;
			quota->cgroup->last_period_ns = quota->sampled_period_ns;
		}
	}
	quota->sampled_quota_ns = cgroup->quota_ns;
	quota->sampled_period_ns = cgroup->period_ns;
	quota->total = total;
	quota->sampled_at = model->now;
}

/* Samples may be among what was lost. */
static void on_loss(void *self, const struct transition *change)
{
	const GPtrArray *all = ((const struct quotas *) self)->all;

	for (guint i = 0; !change->cpu && !change->user_space && i < all->len; i++)
		((struct quota *) all->pdata[i])->sampled_at = 0;
}

static struct lane *get_lane(struct quota *quota, int32_t cpu)
{
	if ((guint) cpu >= quota->lanes->len)
		g_ptr_array_set_size(quota->lanes, cpu + 1);
	if (!quota->lanes->pdata[cpu])
		quota->lanes->pdata[cpu] =
			g_memdup2(&(struct lane){ .presumed = g_array_new(FALSE, FALSE,
									  sizeof(struct holdup)) },
				  sizeof(struct lane));
	return quota->lanes->pdata[cpu];
}

/* A throttle begins its holdup. What follows is a wait for whoever had the CPU as it ended. */
static void record(struct history *history, struct quota *quota, const struct holdup *holdup,
		   int64_t length)
{
	struct lane *lane = get_lane(quota, holdup->cpu);
	const int64_t from = MAX(holdup->from, lane->known_until);

	lane->known_until = MAX(from, MIN(from + length, holdup->to));
	series_append(history, &lane->known, from, 1);
	series_append(history, &lane->known, lane->known_until, 0);
}

static gint compare_weights(gconstpointer a, gconstpointer b)
{
	const struct bid *left = a, *right = b;

	return (left->weight < right->weight) - (left->weight > right->weight);
}

static gint compare_order(gconstpointer a, gconstpointer b)
{
	return (gint) ((const struct bid *) a)->holdup - (gint) ((const struct bid *) b)->holdup;
}

/*
 * A holdup that is not ripe may or may not be in the sample. It bids with half its length, and what
 * it wins stays owed. A gain that no holdup takes was of a CPU that nobody waited for.
 */
static void share_out(struct history *history, struct quota *quota, const GArray *holdups)
{
	g_autoptr(GArray) bids = g_array_new(FALSE, FALSE, sizeof(struct bid));
	const struct holdup *all = (const struct holdup *) holdups->data;
	const int64_t ripe = quota->sampled_at - SAMPLE_SLACK_NS;
	int64_t left = quota->owed, longest = 0;

	for (guint i = 0; i < holdups->len; i++) {
		const int64_t length = all[i].to - all[i].from;
		const struct bid bid = { all[i].to <= ripe ? length : length / 2, length, i };

		if (all[i].to > quota->ripe_until && all[i].from < quota->sampled_at)
			g_array_append_val(bids, bid);
	}
	g_array_sort(bids, compare_weights);
	for (guint i = 0; i < bids->len; i++) {
		struct bid *bid = &g_array_index(bids, struct bid, i);

		bid->share = MIN(bid->share, left);
		left -= bid->share;
		longest = MAX(longest, bid->share);
	}
	g_array_sort(bids, compare_order);
	quota->owed = 0;
	quota->usual = longest ? longest : quota->usual;
	for (guint i = 0; i < bids->len; i++) {
		const struct bid *bid = &g_array_index(bids, struct bid, i);

		if (all[bid->holdup].to > ripe)
			quota->owed += bid->share;
		else if (bid->share)
			record(history, quota, &all[bid->holdup], bid->share);
	}
}

static bool is_throttling(const struct quota *quota, int64_t now)
{
	return quota->throttled_at && now - quota->throttled_at < lag_of(quota) &&
	       quota->sampled_at - quota->throttled_at <= quota->cgroup->period_ns;
}

/*
 * How long a throttle would have lasted, had it begun the long wait: from when the quota was spent
 * until that is paid off. 0 if it was not spent, or could not account for half of the wait.
 */
static int64_t foresee(const struct sched *sched, const struct quota *quota)
{
	const int64_t period = quota->cgroup->period_ns, limit = quota->cgroup->quota_ns;
	const struct wait *wait = &quota->long_wait;
	struct time_split used = { 0 };
	const int ran = crew_split(sched, quota->threads, wait->from - period, wait->from, &used);

	if (!ran || used.run < limit / 10 * 9)
		return 0;

	const int64_t length =
		period * MAX(1, used.run / limit) - limit / MIN(ran, sched->model->cpu_count);

	return length >= (wait->to - wait->from) / 2 ? length : 0;
}

static void presume(struct quota *quota, const GArray *holdups, int64_t length)
{
	quota->settled_until = quota->ripe_until;
	for (guint i = 0; i < holdups->len; i++) {
		struct holdup holdup = g_array_index(holdups, struct holdup, i);

		if (holdup.to <= quota->ripe_until)
			continue;
		quota->settled_until = MIN(quota->settled_until, holdup.from);
		if (length <= 0 || holdup.to - holdup.from < length / 4)
			continue;
		holdup.to = MIN(holdup.to, holdup.from + length);
		g_array_append_val(get_lane(quota, holdup.cpu)->presumed, holdup);
	}
}

static void examine(const struct sched *sched, struct quota *quota)
{
	const int64_t now = sched->model->now;
	g_autoptr(GArray) holdups = crew_holdups(sched, quota->threads, settled_until(quota, now),
						 now, SHORTEST_THROTTLE_NS);

	if (quota->sampled) {
		share_out(&sched->model->history, quota, holdups);
		quota->ripe_until = quota->sampled_at - SAMPLE_SLACK_NS;
	}
	presume(quota, holdups,
		is_throttling(quota, now) ? quota->usual
		: quota->long_wait.thread ? foresee(sched, quota)
					  : 0);
	g_clear_pointer(&quota->threads, g_hash_table_unref);
}

static void find_long_waits(const struct sched *sched)
{
	const struct interest *interest = &sched->model->interest;
	struct wait wait;

	for (size_t cursor = 0; waits_next(sched, &cursor, &wait);) {
		if (wait.to - wait.from <= interest->long_wait &&
		    (wait.to - wait.from <= interest->long_vcpu_wait ||
		     !thread_is_vcpu(wait.thread)))
			continue;
		for (const struct cgroup *up = thread_cgroup(wait.thread); up; up = up->parent)
			if (up->quota && up->is_limited &&
			    wait.from > settled_until(up->quota, sched->model->now) &&
			    wait.from > up->quota->long_wait.from)
				up->quota->long_wait = wait;
	}
}

static void find_threads(const struct model *model)
{
	for (struct thread *thread = NULL; (thread = threads_next(&model->threads, thread));) {
		if (!thread_stirred_since(thread, model->now - QUOTA_HISTORY_NS))
			continue;
		for (const struct cgroup *up = thread_cgroup(thread); up; up = up->parent)
			if (up->quota && up->quota->threads)
				g_hash_table_add(up->quota->threads, thread);
	}
}

/* Returns whether it has to be examined. */
static bool begin_tick(struct quota *quota, int64_t now)
{
	for (guint cpu = 0; cpu < quota->lanes->len; cpu++)
		if (quota->lanes->pdata[cpu])
			g_array_set_size(((struct lane *) quota->lanes->pdata[cpu])->presumed, 0);
	if (quota->cgroup->is_limited && quota->cgroup->link.data)
		quota->limited_at = now;
	if (quota->sampled && !quota->owed)
		quota->ripe_until = quota->sampled_at - SAMPLE_SLACK_NS;
	if ((quota->sampled && quota->owed) || is_throttling(quota, now) || quota->long_wait.thread)
		quota->threads = g_hash_table_new(NULL, NULL);
	return quota->threads;
}

static void tick(void *self)
{
	const struct quotas *quotas = self;
	bool any = false;

	if (!quotas->all->len)
		return;
	find_long_waits(quotas->sched);
	for (guint i = 0; i < quotas->all->len; i++)
		any |= begin_tick(quotas->all->pdata[i], quotas->sched->model->now);
	if (any)
		find_threads(quotas->sched->model);
	for (guint i = 0; i < quotas->all->len; i++) {
		struct quota *quota = quotas->all->pdata[i];

		if (quota->threads)
			examine(quotas->sched, quota);
		quota->sampled = false;
		quota->long_wait = (struct wait){ 0 };
	}
}

/* Frees the lanes whose throttles were all before `time`, and the quota too if its limit was. */
static void forget(const struct quotas *quotas, guint index, int64_t time)
{
	struct quota *quota = quotas->all->pdata[index];

	if (quota->throttled_at >= time)
		return;
	for (guint cpu = 0; cpu < quota->lanes->len; cpu++) {
		struct lane *lane = quota->lanes->pdata[cpu];

		if (!lane)
			continue;
		series_release(&quotas->sched->model->history, &lane->known);
		g_array_unref(lane->presumed);
		g_free(lane);
	}
	g_ptr_array_set_size(quota->lanes, 0);
	if (quota->limited_at >= time)
		return;
	g_ptr_array_remove_index_fast(quotas->all, index);
	g_ptr_array_unref(quota->lanes);
	quota->cgroup->quota = NULL;
	cgroup_unref(quota->cgroup);
	g_free(quota);
}

static void end_tick(void *self)
{
	const struct quotas *quotas = self;

	for (guint i = quotas->all->len; i-- > 0;)
		forget(quotas, i, quotas->sched->model->history.start);
}

static void release(void *self)
{
	const struct quotas *quotas = self;

	for (guint i = quotas->all->len; i-- > 0;)
		forget(quotas, i, INT64_MAX);
	g_ptr_array_unref(quotas->all);
}

const struct provider quota_provider = {
	.on_event = { [EVENT_CGROUP] = on_cgroup, [EVENT_THROTTLING] = on_throttling },
	.on_transition = { [TRANSITION_LOSS] = on_loss },
	.tick = tick,
	.end_tick = end_tick,
	.release = release,
};

static bool next_in_lane(const struct lane *lane, int64_t from, int64_t to,
			 struct throttle *throttle)
{
	struct series_cursor cursor = series_seek(&lane->known, from, to);

	for (struct span span; series_next(&cursor, &span);) {
		*throttle = (struct throttle){ span.from, span.to, NULL };
		if (span.value && span.from < span.to)
			return true;
	}
	for (guint i = 0; i < lane->presumed->len; i++) {
		const struct holdup *holdup = &g_array_index(lane->presumed, struct holdup, i);

		*throttle = (struct throttle){ MAX(holdup->from, from), MIN(holdup->to, to), NULL };
		if (throttle->from < throttle->to)
			return true;
	}
	return false;
}

const struct cgroup *quota_nearest(const struct cgroup *cgroup)
{
	while (cgroup && !cgroup->quota)
		cgroup = cgroup->parent;
	return cgroup;
}

bool quota_next_throttle(const struct cgroup *cgroup, int32_t cpu, int64_t from, int64_t to,
			 struct throttle *throttle)
{
	throttle->by = NULL;
	for (; cgroup; cgroup = cgroup->parent) {
		const GPtrArray *lanes = cgroup->quota ? cgroup->quota->lanes : NULL;
		struct throttle own;

		if (lanes && (guint) cpu < lanes->len && lanes->pdata[cpu] &&
		    next_in_lane(lanes->pdata[cpu], from, to, &own) &&
		    (!throttle->by || own.from < throttle->from))
			*throttle = (struct throttle){ own.from, own.to, cgroup };
	}
	return throttle->by;
}

int64_t quota_settled_until(const struct cgroup *cgroup, int64_t now)
{
	int64_t until = INT64_MAX;

	for (; cgroup; cgroup = cgroup->parent)
		if (cgroup->quota && now - cgroup->quota->limited_at < lag_of(cgroup->quota))
			until = MIN(until, settled_until(cgroup->quota, now));
	return until;
}
