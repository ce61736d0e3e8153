#include "providers/explain/blame.h"

#include "providers/sched/running.h"
#include "providers/sched/status.h"

#include <stdlib.h>

/* `victim` is NULL if nobody waited. */
static enum culprit_kind kind_of(const struct thread *holder, const struct thread *victim,
				 int64_t time)
{
	if (!holder)
		return CULPRIT_IDLE_CPU;
	if (victim && victim->guest && victim->guest->pid == holder->pid &&
	    thread_was_vcpu(victim, time))
		return CULPRIT_SAME_VM;
	return thread_was_vcpu(holder, time) ? CULPRIT_OTHER_VM : CULPRIT_HOST_TASK;
}

static void release_culprit(struct culprit *culprit)
{
	guest_unref(culprit->guest);
	program_unref(culprit->program);
	cgroup_unref(culprit->cgroup);
}

static struct culprit *find_culprit(struct blame *blame, const struct thread *thread)
{
	const uint64_t serial = thread ? thread->serial : 0;
	uint8_t *hint = &blame->hints[serial % sizeof(blame->hints)];
	struct culprit *lightest = &blame->culprits[0];

	if (*hint < blame->count && blame->culprits[*hint].serial == serial)
		return &blame->culprits[*hint];
	for (*hint = 0; *hint < blame->count; ++*hint) {
		if (blame->culprits[*hint].serial == serial)
			return &blame->culprits[*hint];
		if (blame->culprits[*hint].weight < lightest->weight)
			lightest = &blame->culprits[*hint];
	}
	if (blame->count < CULPRIT_LIMIT)
		lightest = &blame->culprits[blame->count++];
	release_culprit(lightest);
	*lightest = (struct culprit){ .ref = thread ? thread->ref : 0,
				      .serial = serial,
				      .vcpu = ID_UNKNOWN,
				      .weight = lightest->weight };
	return lightest;
}

static void charge(struct blame *blame, const struct thread *thread, enum culprit_kind kind,
		   int64_t amount, int32_t cpu, int64_t time)
{
	struct culprit *culprit = find_culprit(blame, thread);

	/* A vCPU that has run another program since was one all the same. */
	if (kind != CULPRIT_HOST_TASK || culprit->kind == CULPRIT_UNKNOWN)
		culprit->kind = kind;
	culprit->amount += amount;
	culprit->weight += amount;
	culprit->last_seen = MAX(culprit->last_seen, time);
	culprit->last_cpu = cpu;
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
			program_unref(each->program);
			each->program = program_ref(thread->program);
			cgroup_hold(&each->cgroup, thread_cgroup(thread));
			each->priority = thread->priority;
		}
		if (thread && thread_was_vcpu(thread, from)) {
			each->is_vcpu = true;
			each->vcpu = thread->vcpu_index;
			guest = thread->guest;
		}
		if (guest) {
			guest_unref(each->guest);
			each->guest = guest_ref(guest);
		}
	}
}

/* Shares one stretch of waiting among the CPU's holders. `blame` may be NULL. */
static void blame_wait(const struct model *model, const struct thread *victim,
		       const struct status *wait, int64_t *by_kind, struct blame *blame)
{
	const struct cpu *cpu = model_cpu(model, wait->cpu);
	struct span span;

	by_kind[CULPRIT_UNKNOWN] += wait->to - wait->from;
	if (!cpu)
		return;
	if (blame)
		cpu_set_add(&blame->cpus, cpu->id);

	struct series_cursor cursor = series_seek(&cpu->running.tenures, wait->from, wait->to);

	while (series_next(&cursor, &span)) {
		const struct tenure tenure = tenure_of(model, &span);
		const int64_t held = span.to - span.from;

		if (!tenure.known || held == 0 || tenure.thread == victim)
			continue;

		const enum culprit_kind kind = kind_of(tenure.thread, victim, span.from);

		by_kind[kind] += held;
		by_kind[CULPRIT_UNKNOWN] -= held;
		if (blame)
			charge(blame, tenure.thread, kind, held, cpu->id, span.to);
	}
}

static int64_t walk_waits(const struct sched *sched, const struct thread *victim, int64_t from,
			  int64_t to, int64_t *by_kind, struct blame *blame)
{
	struct status_cursor cursor =
		status_seek(sched, victim, MIN(MAX(from, sched->model->history.start), to), to);
	int64_t waited = 0;

	for (struct status status; status_next(&cursor, &status);) {
		if (state_is_waiting(status.state) && status.to > status.from) {
			blame_wait(sched->model, victim, &status, by_kind, blame);
			waited += status.to - status.from;
		}
	}
	return waited;
}

void blame_waits(const struct sched *sched, const struct thread *victim, int64_t from, int64_t to,
		 struct blame *blame)
{
	walk_waits(sched, victim, from, to, blame->by_kind, blame);
	identify(sched->model, blame, victim, from);
}

int64_t blame_waits_by_kind(const struct sched *sched, const struct thread *victim, int64_t from,
			    int64_t to, int64_t by_kind[CULPRIT_KIND_COUNT])
{
	return walk_waits(sched, victim, from, to, by_kind, NULL);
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

		const enum culprit_kind kind = kind_of(tenure.thread, NULL, span.from);

		blame->by_kind[kind]++;
		charge(blame, tenure.thread, kind, 1, cpu->id, span.to);
	}
	identify(model, blame, NULL, from);
}

void blame_release(struct blame *blame)
{
	for (size_t i = 0; i < blame->count; i++)
		release_culprit(&blame->culprits[i]);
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
