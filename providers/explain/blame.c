#include "providers/explain/blame.h"

#include "providers/explain/crew.h"
#include "providers/explain/indexing.h"
#include "providers/explain/quota.h"
#include "providers/majority.h"
#include "providers/sched/running.h"
#include "providers/sched/status.h"

#define CGROUP_KEY (UINT64_C(1) << 63)
#define SHARE_COUNT 32
_Static_assert(CULPRIT_KIND_COUNT == CROWD_CLASS_COUNT, "each kind is a class of a crowd");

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
	if (!majority_overturns(&culprit->lead, thread->serial == culprit->serial, amount))
		return thread->serial == culprit->serial;
	release_culprit(culprit);
	*culprit = (struct culprit){ thread->ref,
				     thread->serial,
				     culprit->key,
				     culprit->lead,
				     .vcpu = ID_UNKNOWN,
				     .amount = culprit->amount,
				     .weight = culprit->weight };
	return true;
}

static const void *workload_of(const struct thread *thread)
{
	return cgroup_workload(thread_cgroup(thread));
}

static void charge(struct blame *blame, const struct thread *thread, enum culprit_kind kind,
		   int64_t amount, int32_t cpu, int64_t time)
{
	const struct cgroup *group = blame->by_cgroup && thread ? workload_of(thread) : NULL;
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
		if (each->last_seen < from)
			continue;

		const struct thread *thread =
			threads_deref(&model->threads, each->ref, each->last_seen);
		struct guest *guest =
			victim && each->kind == CULPRIT_SAME_VM ? victim->guest : NULL;

		if ((thread ? thread->serial : 0) != each->serial)
			continue;
		each->comm = running_comm(thread, each->last_cpu, each->last_seen);
		each->tid = thread ? thread->tid : 0;
		each->pid = thread ? thread->pid : ID_UNKNOWN;
		if (thread) {
			if (each->program != thread->program) {
				program_unref(each->program);
				each->program = program_ref(thread->program);
			}
			cgroup_hold(&each->cgroup,
				    blame->by_cgroup ? workload_of(thread) : thread_cgroup(thread));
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

/* `filter`, `blame` and `biller` may each be NULL. */
struct walk {
	struct crowd_lens lens;
	struct model *model;
	struct holder_filter *filter;
	int64_t *by_kind;
	struct blame *blame;
	struct biller *biller;
	int64_t counted;
};

static inline bool counts(const struct walk *walk, struct holding holding)
{
	return !walk->filter || walk->filter->counts(walk->filter, &holding);
}

/* As in holder_kind(), a process is the group of its vCPUs. */
static const void *group_of(int32_t pid)
{
	return pid > 0 ? GINT_TO_POINTER(pid) : NULL;
}

static struct crowd_role role_of(const struct crowd_lens *lens, struct tenure tenure, int64_t time)
{
	const struct walk *walk = (const struct walk *) lens;
	const struct holding stranger = { tenure.thread,
					  tenure.known ? holder_kind(tenure.thread, NULL, time)
						       : CULPRIT_UNKNOWN,
					  ID_UNKNOWN, 0 };
	const struct holding kin = { tenure.thread, CULPRIT_SAME_VM, ID_UNKNOWN, 0 };

	return (struct crowd_role){
		tenure.thread && !lens->team_of ? group_of(tenure.thread->pid) : NULL,
		tenure.thread && counts(walk, kin) ? (int) kin.kind : CROWD_UNCOUNTED,
		counts(walk, stranger) ? (int) stranger.kind : CROWD_UNCOUNTED,
	};
}

static struct walk walk_new(const struct sched *sched, struct holder_filter *filter,
			    int64_t by_kind[CULPRIT_KIND_COUNT], struct blame *blame)
{
	return (struct walk){ { role_of, filter ? filter->key : NULL,
				blame && blame->by_cgroup ? workload_of : NULL },
			      sched->model,
			      filter,
			      by_kind,
			      .blame = blame };
}

/* True if it is to be charged to the blame. */
static inline bool count(struct walk *walk, struct holding holding)
{
	if (!holding.ns || !counts(walk, holding))
		return false;
	if (walk->biller)
		walk->biller->bill(walk->biller, &holding);
	walk->by_kind[holding.kind] += holding.ns;
	walk->counted += holding.ns;
	return walk->blame;
}

static int64_t vcpu_holds_until(const struct thread *thread, int64_t time)
{
	return thread && thread_was_vcpu(thread, time) ? thread->vcpu_until : INT64_MAX;
}

/* The latest holders in a walk, whose tenures are charged together. Their places go by thread_ref.
 */
struct shares {
	const struct thread *victim;
	int32_t cpu;
	int64_t known;		      /* ns in those that have been settled */
	uint32_t used;		      /* a bit for each place */
	uint32_t tenure[SHARE_COUNT]; /* their value in the history; all ones if it is not used */
	int64_t holds_until[SHARE_COUNT]; /* a tenure that begins later may be of another kind */
	int64_t ns[SHARE_COUNT], last_seen[SHARE_COUNT];
	const struct thread *thread[SHARE_COUNT];
	enum culprit_kind kind[SHARE_COUNT];
};

static void settle_share(struct walk *walk, struct shares *shares, size_t place)
{
	const struct holding holding = { shares->thread[place], shares->kind[place], shares->cpu,
					 shares->ns[place] };

	shares->known += holding.ns;
	if (holding.thread != shares->victim && count(walk, holding))
		charge(walk->blame, holding.thread, holding.kind, holding.ns, holding.cpu,
		       shares->last_seen[place]);
}

/* Gives that place to a tenure's holder. False if it is not known. */
static G_NO_INLINE bool begin_share(struct walk *walk, struct shares *shares, size_t place,
				    uint32_t value, int64_t time)
{
	const struct tenure tenure = tenure_of(walk->model, &(struct span){ time, .value = value });

	if (!tenure.known)
		return false;
	if (shares->used >> place & 1)
		settle_share(walk, shares, place);
	shares->used |= 1U << place;
	shares->tenure[place] = value;
	shares->holds_until[place] =
		MIN(vcpu_holds_until(tenure.thread, time), vcpu_holds_until(shares->victim, time));
	shares->ns[place] = 0;
	shares->thread[place] = tenure.thread;
	shares->kind[place] = holder_kind(tenure.thread, shares->victim, time);
	return true;
}

/* Shares a stay among the CPU's other holders, a tenure at a time. */
static G_NO_INLINE void walk_holders(struct walk *walk, const struct stay *stay, struct cpu *cpu)
{
	struct series_cursor cursor = series_seek(&cpu->running.tenures, stay->from, stay->to);
	struct shares shares; /* most of it is written only as it is needed */
	size_t walked = 0;

	shares.victim = stay->thread;
	shares.cpu = cpu->id;
	shares.known = shares.used = 0;
	memset(shares.tenure, 0xff, sizeof(shares.tenure));
	for (struct span span; series_next(&cursor, &span); walked++) {
		const size_t place = (span.value >> TENURE_FLAG_BITS) % SHARE_COUNT;

		if ((G_UNLIKELY(shares.tenure[place] != span.value) ||
		     G_UNLIKELY(span.from > shares.holds_until[place])) &&
		    !begin_share(walk, &shares, place, span.value, span.from))
			continue;
		shares.ns[place] += span.to - span.from;
		shares.last_seen[place] = span.to;
	}
	for (uint32_t left = shares.used; left; left &= left - 1)
		settle_share(walk, &shares, (size_t) __builtin_ctz(left));
	count(walk, (struct holding){ NULL, CULPRIT_UNKNOWN, cpu->id,
				      stay->to - stay->from - shares.known });
	indexing_note_walk(walk->model, cpu, &walk->lens, stay->from, walked);
}

static void ask_crowd(struct walk *walk, struct crowd *crowd, const struct stay *stay, int32_t cpu)
{
	const int64_t ns = crowd_split(crowd, stay, walk->by_kind);
	struct crowd_share shares[CROWD_PICK_LIMIT];
	const size_t picked = walk->blame ? crowd_pick(crowd, stay, shares) : 0;

	walk->counted += ns;
	for (const struct crowd_share *each = shares; each < shares + picked; each++)
		charge(walk->blame, each->thread, (enum culprit_kind) each->class, each->ns, cpu,
		       each->last_seen);
	if (!walk->biller)
		return;
	walk->biller->bill(walk->biller, &(struct holding){ NULL, CULPRIT_UNKNOWN, cpu, ns });
	crowd_bill(crowd, stay);
}

/* Shares a range in which the victim waited for the CPU, or had it, among its other holders. */
static void blame_holders(struct walk *walk, const struct thread *victim, struct status wait)
{
	struct cpu *cpu = model_cpu(walk->model, wait.cpu);
	struct crowd *crowd = indexing_find(cpu, &walk->lens, wait.from);
	const bool has_kin = victim->guest && thread_was_vcpu(victim, wait.from);
	const struct stay stay = { victim, has_kin ? group_of(victim->guest->pid) : NULL, wait.from,
				   wait.to };

	if (!cpu) {
		count(walk,
		      (struct holding){ NULL, CULPRIT_UNKNOWN, wait.cpu, wait.to - wait.from });
		return;
	}
	if (walk->blame)
		cpu_set_add(&walk->blame->cpus, cpu->id);
	if (crowd && !(stay.group && walk->lens.team_of) && crowd_saves_work(crowd, &stay))
		ask_crowd(walk, crowd, &stay, cpu->id);
	else
		walk_holders(walk, &stay, cpu);
}

static void charge_quota(struct blame *blame, const struct throttle *throttle, int32_t cpu)
{
	struct throttled *throttled = &blame->throttled;
	const int64_t length = throttle->to - throttle->from;

	charge(blame, NULL, CULPRIT_IDLE_CPU, length, cpu, throttle->to);
	throttled->amount += length;
	if (majority_overturns(&throttled->lead, throttle->by == throttled->by, length))
		cgroup_hold(&throttled->by, throttle->by);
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

/* Waits with only the victim's own runs between them are taken together, unless it has a quota. */
static int64_t walk_waits(struct walk walk, const struct sched *sched, const struct thread *victim,
			  int64_t from, int64_t to)
{
	struct status_cursor cursor =
		status_seek(sched, victim, MIN(MAX(from, sched->model->history.start), to), to);
	const struct cgroup *cgroup = quota_nearest(thread_cgroup(victim));
	struct status waits = { 0 }; /* there are none while its `to` is 0 */

	for (struct status status; status_next(&cursor, &status);) {
		const bool is_wait = state_is_waiting(status.state);

		if (waits.to && (cgroup || status.cpu != waits.cpu ||
				 (!is_wait && status.state != THREAD_RUNNING))) {
			blame_wait(&walk, victim, cgroup, waits);
			waits.to = 0;
		}
		if (!is_wait || status.to == status.from)
			continue;
		if (waits.to)
			waits.to = status.to;
		else
			waits = status;
	}
	if (waits.to)
		blame_wait(&walk, victim, cgroup, waits);
	return walk.counted;
}

void blame_waits(const struct sched *sched, const struct thread *victim, int64_t from, int64_t to,
		 struct holder_filter *filter, struct blame *blame)
{
	walk_waits(walk_new(sched, filter, blame->by_kind, blame), sched, victim, from, to);
	identify(sched->model, blame, victim, from);
}

int64_t blame_waits_by_kind(const struct sched *sched, const struct thread *victim, int64_t from,
			    int64_t to, struct holder_filter *filter,
			    int64_t by_kind[CULPRIT_KIND_COUNT])
{
	return walk_waits(walk_new(sched, filter, by_kind, NULL), sched, victim, from, to);
}

int64_t blame_bill_waits(const struct sched *sched, const struct thread *victim, int64_t from,
			 int64_t to, struct biller *biller, int64_t by_kind[CULPRIT_KIND_COUNT])
{
	struct walk walk = walk_new(sched, NULL, by_kind, NULL);

	walk.biller = biller;
	return walk_waits(walk, sched, victim, from, to);
}

static void bill_share(void *biller, const struct crowd_share *share)
{
	((struct biller *) biller)
		->bill(biller, &(struct holding){ share->thread, (enum culprit_kind) share->class,
						  ID_UNKNOWN, share->ns });
}

void blame_finish_billing(const struct model *model, struct biller *biller)
{
	for (const struct cpu *cpu = NULL; (cpu = model_next_cpu(model, cpu));)
		indexing_collect(cpu, bill_share, biller);
}

void blame_crew(const struct sched *sched, GHashTable *threads, int64_t from, int64_t to,
		struct holder_filter *filter, struct blame *blame)
{
	g_autoptr(GArray) holdups = crew_holdups(sched, threads, from, to, 0);
	struct walk walk = walk_new(sched, filter, blame->by_kind, blame);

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

static bool outranks(const struct culprit *one, const struct culprit *other)
{
	if (one->amount != other->amount)
		return one->amount > other->amount;
	if (one->tid != other->tid)
		return one->tid < other->tid;
	return one->serial != other->serial ? one->serial < other->serial : one->key < other->key;
}

const struct culprit *blame_next(const struct blame *blame, const struct culprit *before)
{
	const struct culprit *next = NULL;

	for (const struct culprit *each = blame->culprits; each < blame->culprits + blame->count;
	     each++)
		if ((!next || outranks(each, next)) && (!before || outranks(before, each)))
			next = each;
	return next;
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
