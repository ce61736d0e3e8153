#include "providers/host.h"

#include <stdlib.h>

_Static_assert(CPU_SET_WORDS * 64 == CPU_LIMIT, "a bit for each CPU");

static enum culprit_kind kind_of(const struct thread *holder, int32_t tid,
				 const struct thread *victim)
{
	if (tid == 0)
		return CULPRIT_IDLE_CPU;
	if (!holder)
		return CULPRIT_HOST_TASK;
	if (victim && victim->vcpu && victim->pid != ID_UNKNOWN && victim->pid == holder->pid)
		return CULPRIT_SAME_VM;
	return holder->vcpu ? CULPRIT_OTHER_VM : CULPRIT_HOST_TASK;
}

static struct culprit *find_culprit(struct blame *blame, int32_t tid)
{
	uint8_t *hint = &blame->hints[(uint32_t) tid % sizeof(blame->hints)];
	struct culprit *lightest = &blame->culprits[0];

	if (*hint < blame->count && blame->culprits[*hint].tid == tid)
		return &blame->culprits[*hint];
	for (*hint = 0; *hint < blame->count; ++*hint) {
		if (blame->culprits[*hint].tid == tid)
			return &blame->culprits[*hint];
		if (blame->culprits[*hint].weight < lightest->weight)
			lightest = &blame->culprits[*hint];
	}
	if (blame->count < CULPRIT_LIMIT)
		lightest = &blame->culprits[blame->count++];
	*lightest = (struct culprit){
		.tid = tid, .pid = ID_UNKNOWN, .vcpu = ID_UNKNOWN, .weight = lightest->weight
	};
	return lightest;
}

static void charge(struct blame *blame, int32_t tid, enum culprit_kind kind, int64_t amount,
		   int32_t cpu, int64_t time)
{
	struct culprit *culprit = find_culprit(blame, tid);

	/* A vCPU that has just exited was one all the same. */
	if (!culprit->is_vcpu)
		culprit->kind = kind;
	culprit->amount += amount;
	culprit->weight += amount;
	culprit->last_seen = MAX(culprit->last_seen, time);
	culprit->last_cpu = cpu;
}

/* Names are looked up once for each culprit, as they were when it was last charged. */
static void identify(const struct host *host, struct blame *blame, int64_t since)
{
	for (size_t i = 0; i < blame->count; i++) {
		struct culprit *culprit = &blame->culprits[i];
		const struct thread *thread = thread_table_find(&host->threads, culprit->tid);

		if (culprit->last_seen < since)
			continue;
		culprit->comm =
			running_comm(host, culprit->last_cpu, culprit->tid, culprit->last_seen);
		culprit->pid = thread ? thread->pid : ID_UNKNOWN;
		if (thread && thread->vcpu) {
			culprit->is_vcpu = true;
			culprit->vcpu = thread->vcpu->index;
		}
	}
}

void blame_add_cpu(struct blame *blame, int32_t cpu)
{
	blame->cpus[cpu / 64] |= UINT64_C(1) << cpu % 64;
}

bool blame_has_cpu(const struct blame *blame, int32_t cpu)
{
	return blame->cpus[cpu / 64] >> cpu % 64 & 1;
}

/* Shares one stretch of waiting among the CPU's holders. `blame` may be NULL. */
static void blame_wait(const struct host *host, const struct thread *victim,
		       const struct span *wait, int64_t *by_kind, struct blame *blame)
{
	const struct cpu *cpu = host_cpu(host, status_of(wait).cpu);
	struct span span;

	by_kind[CULPRIT_UNKNOWN] += wait->to - wait->from;
	if (!cpu)
		return;
	if (blame)
		blame_add_cpu(blame, cpu->id);

	struct series_cursor cursor = series_seek(&cpu->running.tenures, wait->from, wait->to);

	while (series_next(&cursor, &span)) {
		const struct tenure tenure = tenure_of(&span);
		const int64_t held = span.to - span.from;

		if (!tenure.known || held == 0 || tenure.tid == victim->tid)
			continue;

		const enum culprit_kind kind =
			kind_of(thread_table_find(&host->threads, tenure.tid), tenure.tid, victim);

		by_kind[kind] += held;
		by_kind[CULPRIT_UNKNOWN] -= held;
		if (blame)
			charge(blame, tenure.tid, kind, held, cpu->id, span.to);
	}
}

static int64_t walk_waits(const struct host *host, const struct thread *victim, int64_t from,
			  int64_t to, int64_t *by_kind, struct blame *blame)
{
	struct series_cursor cursor =
		series_seek(&victim->states, MIN(MAX(from, host->history.start), to), to);
	struct span span;
	int64_t waited = 0;

	while (series_next(&cursor, &span)) {
		if (state_is_waiting(status_of(&span).state) && span.to > span.from) {
			blame_wait(host, victim, &span, by_kind, blame);
			waited += span.to - span.from;
		}
	}
	return waited;
}

void blame_waits(const struct host *host, const struct thread *victim, int64_t from, int64_t to,
		 struct blame *blame)
{
	walk_waits(host, victim, from, to, blame->by_kind, blame);
	identify(host, blame, from);
}

int64_t blame_waits_by_kind(const struct host *host, const struct thread *victim, int64_t from,
			    int64_t to, int64_t by_kind[CULPRIT_KIND_COUNT])
{
	return walk_waits(host, victim, from, to, by_kind, NULL);
}

void blame_switches(const struct host *host, const struct cpu *cpu, int64_t from, int64_t to,
		    struct blame *blame)
{
	struct series_cursor cursor = series_seek(&cpu->running.tenures, from, to);
	struct span span;

	blame_add_cpu(blame, cpu->id);
	while (series_next(&cursor, &span)) {
		const struct tenure tenure = tenure_of(&span);

		if (!span.entered || !tenure.switched || tenure.tid == 0)
			continue;

		const enum culprit_kind kind =
			kind_of(thread_table_find(&host->threads, tenure.tid), tenure.tid, NULL);

		blame->by_kind[kind]++;
		charge(blame, tenure.tid, kind, 1, cpu->id, span.to);
	}
	identify(host, blame, from);
}

static int compare_amounts(const void *a, const void *b)
{
	const struct culprit *left = a, *right = b;

	if (left->amount != right->amount)
		return left->amount > right->amount ? -1 : 1;
	return left->tid - right->tid;
}

void blame_rank(struct blame *blame)
{
	qsort(blame->culprits, blame->count, sizeof(*blame->culprits), compare_amounts);
}

enum culprit_kind blame_cause(const int64_t by_kind[CULPRIT_KIND_COUNT])
{
	enum culprit_kind cause = CULPRIT_UNKNOWN;
	int64_t most = 0;

	for (enum culprit_kind kind = CULPRIT_HOST_TASK; kind < CULPRIT_KIND_COUNT; kind++) {
		if (by_kind[kind] > most) {
			most = by_kind[kind];
			cause = kind;
		}
	}
	return cause;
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
