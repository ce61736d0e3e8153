#include "providers/explain/blame.h"

#include "providers/explain/crew.h"
#include "providers/explain/crowd.h"
#include "providers/explain/quota.h"
#include "providers/sched/running.h"
#include "providers/sched/status.h"

#include <stdlib.h>

#define CGROUP_KEY (UINT64_C(1) << 63)
#define SHARE_COUNT 32
/* Of more holders than a blame has room for, only the longest can end up among its first. */
#define CROWD_CULPRIT_LIMIT 6

static void release_culprit(struct culprit *culprit)
{
	guest_unref(culprit->guest);
	program_unref(culprit->program);
	cgroup_unref(culprit->cgroup);
}

static struct culprit *find_culprit(struct blame *blame, uint64_t key)
{
	uint8_t *hint = &blame->hints[key % sizeof(blame->hints)];
	struct culprit *lightest = &blame->culprits[0];

	if (*hint < blame->count && blame->culprits[*hint].key == key)
		return &blame->culprits[*hint];
	for (*hint = 0; *hint < blame->count; ++*hint) {
		if (blame->culprits[*hint].key == key)
			return &blame->culprits[*hint];
		if (blame->culprits[*hint].weight < lightest->weight)
			lightest = &blame->culprits[*hint];
	}
	if (blame->count < CULPRIT_LIMIT)
		lightest = &blame->culprits[blame->count++];
	release_culprit(lightest);
	*lightest = (struct culprit){ .key = key, .vcpu = ID_UNKNOWN, .weight = lightest->weight };
	return lightest;
}

/* A thread that has most of a culprit's amount always ends up standing for it. */
static bool stands_for(struct culprit *culprit, const struct thread *thread, int64_t amount)
{
	culprit->lead += thread->serial == culprit->serial ? amount : -amount;
	if (culprit->lead >= 0)
		return thread->serial == culprit->serial;
	release_culprit(culprit);
	*culprit = (struct culprit){ thread->ref,
				     thread->serial,
				     culprit->key,
				     -culprit->lead,
				     .vcpu = ID_UNKNOWN,
				     .amount = culprit->amount,
				     .weight = culprit->weight };
	return true;
}

static void charge(struct blame *blame, const struct thread *thread, enum culprit_kind kind,
		   int64_t amount, int32_t cpu, int64_t time)
{
	const struct cgroup *group =
		blame->by_cgroup && thread ? cgroup_workload(thread_cgroup(thread)) : NULL;
	struct culprit *culprit = find_culprit(blame, group    ? group->serial | CGROUP_KEY
						      : thread ? thread->serial
							       : 0);

	culprit->amount += amount;
	culprit->weight += amount;
	if (thread && !stands_for(culprit, thread, amount))
		return;
	/* A vCPU that has run another program since was one all the same. */
	if (kind != CULPRIT_HOST_TASK || culprit->kind == CULPRIT_UNKNOWN)
		culprit->kind = kind;
	if (time >= culprit->last_seen) {
		culprit->last_seen = time;
		culprit->last_cpu = cpu;
	}
}

/* Names are looked up once for each culprit of a walk that began at `from`. */
static void identify(const struct model *model, struct blame *blame, const struct thread *victim,
		     int64_t from)
{
	for (struct culprit *each = blame->culprits; each < blame->culprits + blame->count;
	     each++) {
		const struct thread *thread =
			threads_deref(&model->threads, each->ref, each->last_seen);
		struct guest *guest =
			victim && each->kind == CULPRIT_SAME_VM ? victim->guest : NULL;

		if (each->last_seen < from || (thread ? thread->serial : 0) != each->serial)
			continue;
		each->comm = running_comm(thread, each->last_cpu, each->last_seen);
		each->tid = thread ? thread->tid : 0;
		each->pid = thread ? thread->pid : ID_UNKNOWN;
		if (thread) {
			if (each->program != thread->program) {
				program_unref(each->program);
				each->program = program_ref(thread->program);
			}
			cgroup_hold(&each->cgroup, blame->by_cgroup
							   ? cgroup_workload(thread_cgroup(thread))
							   : thread_cgroup(thread));
			each->priority = thread->priority;
		}
		if (thread && thread_was_vcpu(thread, from)) {
			each->is_vcpu = true;
			each->vcpu = thread->vcpu_index;
			guest = thread->guest;
		}
		if (guest && guest != each->guest) {
			guest_unref(each->guest);
			each->guest = guest_ref(guest);
		}
	}
}

/* A holder's tenures so far, which are charged together. */
struct share {
	uint32_t tenure; /* their value in the history */
	struct holding holding;
	int64_t last_seen;
	int64_t holds_until; /* a tenure that begins later may be of another kind */
};

/* `blame` may be NULL. */
struct walk {
	const struct model *model;
	struct holder_filter *filter;
	int64_t *by_kind;
	struct blame *blame;
	int64_t counted;
};

static inline bool count(struct walk *walk, struct holding holding)
{
	if (!holding.ns || (walk->filter && !walk->filter->counts(walk->filter, &holding)))
		return false;
	walk->by_kind[holding.kind] += holding.ns;
	walk->counted += holding.ns;
	return walk->blame;
}

static void settle_share(struct walk *walk, const struct share *share)
{
	if (count(walk, share->holding))
		charge(walk->blame, share->holding.thread, share->holding.kind, share->holding.ns,
		       share->holding.cpu, share->last_seen);
}

static int64_t vcpu_holds_until(const struct thread *thread, int64_t time)
{
	return thread && thread_was_vcpu(thread, time) ? thread->vcpu_until : INT64_MAX;
}

/* Shares one stretch of waiting among the CPU's holders. */
static void blame_holders(struct walk *walk, const struct thread *victim, struct status wait)
{
	const struct cpu *cpu = model_cpu(walk->model, wait.cpu);
	struct series_cursor cursor = { 0 };
	struct share shares[SHARE_COUNT];
	uint32_t used = 0; /* a bit for each of those */
	int64_t unknown = wait.to - wait.from;

	if (cpu)
		cursor = series_seek(&cpu->running.tenures, wait.from, wait.to);
	if (cpu && walk->blame)
		cpu_set_add(&walk->blame->cpus, cpu->id);
	for (struct span span; series_next(&cursor, &span);) {
		const uint32_t slot = (span.value >> TENURE_FLAG_BITS) % SHARE_COUNT;
		struct share *share = &shares[slot];

		if (!(used >> slot & 1) || share->tenure != span.value ||
		    span.from > share->holds_until) {
			const struct tenure tenure = tenure_of(walk->model, &span);

			if (!tenure.known || tenure.thread == victim)
				continue;
			if (used >> slot & 1)
				settle_share(walk, share);
			used |= 1U << slot;
			*share = (struct share){
				span.value,
				{ tenure.thread, holder_kind(tenure.thread, victim, span.from),
				  wait.cpu, 0 },
				.holds_until = MIN(vcpu_holds_until(tenure.thread, span.from),
						   vcpu_holds_until(victim, span.from))
			};
		}
		share->holding.ns += span.to - span.from;
		share->last_seen = span.to;
		unknown -= span.to - span.from;
	}
	for (; used; used &= used - 1)
		settle_share(walk, &shares[__builtin_ctz(used)]);
	count(walk, (struct holding){ NULL, CULPRIT_UNKNOWN, wait.cpu, unknown });
}

static void charge_quota(struct blame *blame, const struct throttle *throttle, int32_t cpu)
{
	struct throttled *throttled = &blame->throttled;
	const int64_t length = throttle->to - throttle->from;

	charge(blame, NULL, CULPRIT_IDLE_CPU, length, cpu, throttle->to);
	throttled->amount += length;
	throttled->lead += throttle->by == throttled->by ? length : -length;
	if (throttled->lead >= 0)
		return;
	cgroup_hold(&throttled->by, throttle->by);
	throttled->lead = -throttled->lead;
}

/* Likewise, but for what the quotas of `cgroup`, which may be NULL, have caused. */
static void blame_wait(struct walk *walk, const struct thread *victim, const struct cgroup *cgroup,
		       struct status wait)
{
	for (struct throttle throttle;
	     cgroup && quota_next_throttle(cgroup, wait.cpu, wait.from, wait.to, &throttle);
	     wait.from = throttle.to) {
		blame_holders(walk, victim,
			      (struct status){ wait.state, wait.cpu, wait.from, throttle.from });
		if (count(walk, (struct holding){ NULL, CULPRIT_IDLE_CPU, wait.cpu,
						  throttle.to - throttle.from }))
			charge_quota(walk->blame, &throttle, wait.cpu);
	}
	blame_holders(walk, victim, wait);
}

static int64_t walk_waits(struct walk walk, const struct sched *sched, const struct thread *victim,
			  int64_t from, int64_t to)
{
	struct status_cursor cursor =
		status_seek(sched, victim, MIN(MAX(from, sched->model->history.start), to), to);
	const struct cgroup *cgroup = quota_nearest(thread_cgroup(victim));

	for (struct status status; status_next(&cursor, &status);)
		if (state_is_waiting(status.state) && status.to > status.from)
			blame_wait(&walk, victim, cgroup, status);
	return walk.counted;
}

static void charge_crowd(struct blame *blame, const struct thread *victim,
			 const struct crowd *crowd)
{
	const guint count =
		crowd->holders->len > CULPRIT_LIMIT ? CROWD_CULPRIT_LIMIT : crowd->holders->len;

	cpu_set_add(&blame->cpus, crowd->cpu->id);
	if (crowd->idle_ns)
		charge(blame, NULL, CULPRIT_IDLE_CPU, crowd->idle_ns, crowd->cpu->id,
		       crowd->idle_seen);
	for (guint i = 0; i < count; i++) {
		const struct crowd_holder *holder =
			&g_array_index(crowd->holders, struct crowd_holder, i);

		if (holder->thread != victim && holder->ns)
			charge(blame, holder->thread,
			       holder_kind(holder->thread, victim, crowd->from), holder->ns,
			       crowd->cpu->id, holder->last_seen);
	}
}

void blame_waits(const struct sched *sched, const struct thread *victim, int64_t from, int64_t to,
		 struct holder_filter *filter, struct blame *blame)
{
	const struct crowd *crowd = filter || quota_nearest(thread_cgroup(victim))
					    ? NULL
					    : crowd_ride(sched, victim, from, to, blame->by_kind);

	if (!crowd || from < crowd->from)
		walk_waits((struct walk){ sched->model, filter, blame->by_kind, blame, 0 }, sched,
			   victim, from, crowd ? crowd->from : to);
	if (crowd)
		charge_crowd(blame, victim, crowd);
	identify(sched->model, blame, victim, from);
}

int64_t blame_waits_by_kind(const struct sched *sched, const struct thread *victim, int64_t from,
			    int64_t to, struct holder_filter *filter,
			    int64_t by_kind[CULPRIT_KIND_COUNT])
{
	return walk_waits((struct walk){ sched->model, filter, by_kind, NULL, 0 }, sched, victim,
			  from, to);
}

void blame_crew(const struct sched *sched, GHashTable *threads, int64_t from, int64_t to,
		struct holder_filter *filter, struct blame *blame)
{
	g_autoptr(GArray) holdups = crew_holdups(sched, threads, from, to, 0);
	struct walk walk = { sched->model, filter, blame->by_kind, blame, 0 };

	for (guint i = 0; i < holdups->len; i++) {
		const struct holdup *each = &g_array_index(holdups, struct holdup, i);

		blame_wait(&walk, each->thread, thread_cgroup(each->thread),
			   (struct status){ THREAD_PREEMPTED, each->cpu, each->from, each->to });
	}
	identify(sched->model, blame, NULL, from);
}

void blame_switches(const struct model *model, const struct cpu *cpu, int64_t from, int64_t to,
		    struct blame *blame)
{
	struct series_cursor cursor = series_seek(&cpu->running.tenures, from, to);
	struct span span;

	cpu_set_add(&blame->cpus, cpu->id);
	while (series_next(&cursor, &span)) {
		const struct tenure tenure = tenure_of(model, &span);

		if (!span.entered || !tenure.switched || !tenure.thread)
			continue;

		const enum culprit_kind kind = holder_kind(tenure.thread, NULL, span.from);

		blame->by_kind[kind]++;
		charge(blame, tenure.thread, kind, 1, cpu->id, span.to);
	}
	identify(model, blame, NULL, from);
}

void blame_release(struct blame *blame)
{
	for (size_t i = 0; i < blame->count; i++)
		release_culprit(&blame->culprits[i]);
	cgroup_unref(blame->throttled.by);
}

void blame_copy(struct blame *copy, const struct blame *blame)
{
	*copy = *blame;
	for (size_t i = 0; i < copy->count; i++) {
		guest_ref(copy->culprits[i].guest);
		program_ref(copy->culprits[i].program);
		cgroup_ref(copy->culprits[i].cgroup);
	}
	cgroup_ref(copy->throttled.by);
}

static int compare_amounts(const void *a, const void *b)
{
	const struct culprit *left = a, *right = b;

	if (left->amount != right->amount)
		return left->amount > right->amount ? -1 : 1;
	if (left->tid != right->tid)
		return left->tid - right->tid;
	return (left->serial > right->serial) - (left->serial < right->serial);
}

void blame_rank(struct blame *blame)
{
	qsort(blame->culprits, blame->count, sizeof(*blame->culprits), compare_amounts);
}

enum culprit_kind blame_cause(const struct blame *blame)
{
	enum culprit_kind cause = CULPRIT_UNKNOWN;
	int64_t most = 0;

	for (enum culprit_kind kind = CULPRIT_HOST_TASK; kind < CULPRIT_KIND_COUNT; kind++) {
		if (blame->by_kind[kind] > most) {
			most = blame->by_kind[kind];
			cause = kind;
		}
	}
	return cause;
}

int32_t cpu_set_next(const struct cpu_set *set, int32_t before)
{
	for (int32_t cpu = before + 1; cpu < CPU_LIMIT; cpu = (cpu / 64 + 1) * 64)
		if (set->words[cpu / 64] >> cpu % 64)
			return cpu + __builtin_ctzll(set->words[cpu / 64] >> cpu % 64);
	return ID_UNKNOWN;
}

const char *culprit_kind_name(enum culprit_kind kind)
{
	static const char *const names[CULPRIT_KIND_COUNT] = {
		[CULPRIT_HOST_TASK] = "host_task",
		[CULPRIT_OTHER_VM] = "other_vm",
		[CULPRIT_SAME_VM] = "same_vm",
		[CULPRIT_IDLE_CPU] = "idle_cpu",
	};

	return names[kind];
}
