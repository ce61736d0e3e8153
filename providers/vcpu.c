#include "providers/host.h"

#define MODE_BITS 4
#define KVM_TRANSITIONS (EVENT_BIT(EVENT_KVM_ENTRY) | EVENT_BIT(EVENT_KVM_EXIT))

const int64_t vcpu_wait_bounds[WAIT_BUCKET_COUNT - 1] = {
	NS_PER_MS / 10, NS_PER_MS,	 5 * NS_PER_MS,	  10 * NS_PER_MS,
	50 * NS_PER_MS, 100 * NS_PER_MS, 250 * NS_PER_MS, NS_PER_S,
};

static bool is_stolen(enum vcpu_mode mode)
{
	return mode == VCPU_PREEMPTED || mode == VCPU_WAITING;
}

static bool sees_transitions(const struct host *host)
{
	return (host->event_kinds & KVM_TRANSITIONS) == KVM_TRANSITIONS;
}

static void enter(struct host *host, struct vcpu *vcpu, enum vcpu_mode mode, uint16_t exit_code)
{
	if (vcpu->mode == VCPU_UNKNOWN || mode == VCPU_UNKNOWN)
		vcpu->blind_at = host->now;
	vcpu->spent[vcpu->mode] += host->now - vcpu->since;
	vcpu->mode = mode;
	vcpu->since = host->now;
	series_append(&host->history, &vcpu->modes, host->now,
		      (uint32_t) exit_code << MODE_BITS | mode);
}

static void count_wait(struct vcpu *vcpu, int64_t length)
{
	size_t bucket = 0;

	while (bucket < WAIT_BUCKET_COUNT - 1 && length > vcpu_wait_bounds[bucket])
		bucket++;
	vcpu->waits[bucket]++;
	vcpu->waits_ns += length;
}

static enum vcpu_mode mode_for(const struct host *host, const struct vcpu *vcpu)
{
	switch (vcpu->thread->state) {
	case THREAD_RUNNING:
		return sees_transitions(host) ? VCPU_HYPERVISOR : VCPU_RUNNING;
	case THREAD_PREEMPTED:
		return VCPU_PREEMPTED;
	case THREAD_WOKEN:
		return VCPU_WAITING;
	case THREAD_BLOCKED:
		return vcpu->halted ? VCPU_HALTED : VCPU_BLOCKED;
	default:
		return VCPU_UNKNOWN;
	}
}

void vcpu_follow(struct host *host, struct vcpu *vcpu)
{
	const enum vcpu_mode mode = mode_for(host, vcpu);

	if (is_stolen(vcpu->mode))
		count_wait(vcpu, host->now - vcpu->since);
	if (mode == VCPU_UNKNOWN)
		vcpu->halted = false;
	enter(host, vcpu, mode, 0);
	if (is_stolen(mode) && !vcpu->active_link.data) {
		vcpu->active_link.data = vcpu;
		vcpu->settled_until = host->now;
		g_queue_push_tail_link(&host->vcpus.active, &vcpu->active_link);
	}
}

void vcpu_disbelieve(struct host *host, struct vcpu *vcpu)
{
	series_append(&host->history, &vcpu->modes, vcpu->since, VCPU_UNKNOWN);
	vcpu->mode = VCPU_UNKNOWN;
	vcpu->halted = false;
	vcpu->blind_at = host->now;
}

static struct vcpu *attach(struct host *host, struct thread *thread)
{
	if (host->vcpus.present.length == VCPU_LIMIT) {
		host->vcpus.refused++;
		return NULL;
	}

	struct vcpu *vcpu = thread->vcpu = g_new0(struct vcpu, 1);

	vcpu->thread = thread;
	vcpu->tid = thread->tid;
	vcpu->pid = thread->pid;
	vcpu->index = ID_UNKNOWN;
	vcpu->since = vcpu->found_at = host->now;
	/* What it waited before it showed what it is counts too. */
	vcpu->steal_by_kind[CULPRIT_UNKNOWN] = vcpu_totals(host, vcpu).steal_ns;
	vcpu->link.data = vcpu;
	host->vcpus.changes++;
	g_queue_push_tail_link(&host->vcpus.present, &vcpu->link);
	vcpu_follow(host, vcpu);
	return vcpu;
}

static void deactivate(struct vcpus *vcpus, struct vcpu *vcpu)
{
	if (vcpu->active_link.data)
		g_queue_unlink(&vcpus->active, &vcpu->active_link);
	vcpu->active_link.data = NULL;
}

static void unlink_present(struct vcpus *vcpus, struct vcpu *vcpu)
{
	deactivate(vcpus, vcpu);
	g_queue_unlink(&vcpus->present, &vcpu->link);
	vcpu->thread->vcpu = NULL;
	vcpu->thread = NULL;
}

static void destroy(struct host *host, struct vcpu *vcpu)
{
	series_release(&host->history, &vcpu->modes);
	g_free(vcpu);
}

void vcpu_detach(struct host *host, struct thread *thread)
{
	struct vcpus *vcpus = &host->vcpus;
	struct vcpu *vcpu = thread->vcpu;

	if (!vcpu)
		return;
	enter(host, vcpu, VCPU_UNKNOWN, 0);
	vcpu->final = vcpu_totals(host, vcpu);
	vcpu->departed_at = host->now;
	unlink_present(vcpus, vcpu);
	g_queue_push_tail_link(&vcpus->departed, &vcpu->link);
	if (vcpus->departed.length > DEPARTED_VCPU_LIMIT)
		destroy(host, g_queue_pop_head_link(&vcpus->departed)->data);
}

static bool guest_has(const struct vcpus *vcpus, int32_t pid, int32_t index)
{
	for (const GList *link = vcpus->present.head; link && pid != ID_UNKNOWN;
	     link = link->next) {
		const struct vcpu *vcpu = link->data;

		if (vcpu->pid == pid && vcpu->index == index)
			return true;
	}
	return false;
}

/*
 * A thread that a vCPU starts carries the vCPU's name until it takes its own. So a name does not
 * count if the guest already has that vCPU, and a vCPU by name alone ends with the name.
 */
void vcpu_check_name(struct host *host, struct thread *thread)
{
	const int32_t index = kvm_vcpu_index(&thread->comm);
	struct vcpu *vcpu = thread->vcpu;

	if (index == ID_UNKNOWN) {
		if (vcpu && !vcpu->proven) {
			unlink_present(&host->vcpus, vcpu);
			destroy(host, vcpu);
		}
		return;
	}
	if (!vcpu && !guest_has(&host->vcpus, thread->pid, index))
		vcpu = attach(host, thread);
	if (vcpu)
		vcpu->index = index;
}

/* A KVM event belongs to the CPU's running thread, and proves it a vCPU. */
static struct vcpu *prove(struct host *host, struct thread *thread, int32_t vcpu_id)
{
	struct vcpu *vcpu = thread->vcpu ? thread->vcpu : attach(host, thread);

	if (!vcpu)
		return NULL;
	vcpu->proven = true;
	vcpu->halted = false;
	if (vcpu->index == ID_UNKNOWN && vcpu_id >= 0 && vcpu_id < VCPU_LIMIT)
		vcpu->index = vcpu_id;
	return vcpu;
}

static void count_exit(struct exit_counts *counts, uint16_t code)
{
	size_t i = 0;

	while (i < counts->count && counts->codes[i] != code)
		i++;
	if (i == EXIT_REASON_LIMIT)
		return;
	counts->count = MAX(counts->count, i + 1);
	counts->codes[i] = code;
	counts->exits[i]++;
}

static void on_kvm_entry(struct host *host, const struct step *step)
{
	struct vcpu *vcpu = prove(host, step->thread, step->event->kvm.vcpu_id);

	if (vcpu && sees_transitions(host))
		enter(host, vcpu, VCPU_GUEST, 0);
}

static void on_kvm_exit(struct host *host, const struct step *step)
{
	const uint16_t code = kvm_exit_code(step->event->kvm.isa, step->event->kvm.reason);
	struct vcpu *vcpu = prove(host, step->thread, step->event->kvm.vcpu_id);

	if (!vcpu)
		return;
	vcpu->halted = kvm_exit_is_halt(code);
	count_exit(&vcpu->exits, code);
	enter(host, vcpu, mode_for(host, vcpu), code);
}

static void on_kvm_other(struct host *host, const struct step *step)
{
	prove(host, step->thread, ID_UNKNOWN);
}

/* Returns the steal from `settled_until` on. Finding its causes is most of a tick's work. */
static int64_t add_steal(const struct host *host, struct vcpu *vcpu, int64_t until)
{
	const int64_t from = MIN(MAX(vcpu->settled_until, host->history.start), until);
	int64_t ns[THREAD_STATE_COUNT];

	if (host->vcpus.wants_causes)
		return blame_waits_by_kind(host, vcpu->thread, from, until, vcpu->steal_by_kind);
	status_split(vcpu->thread, from, until, ns);
	vcpu->steal_by_kind[CULPRIT_UNKNOWN] += ns[THREAD_PREEMPTED] + ns[THREAD_WOKEN];
	return ns[THREAD_PREEMPTED] + ns[THREAD_WOKEN];
}

static void settle(struct host *host, struct vcpu *vcpu)
{
	const struct thread *thread = vcpu->thread;
	const bool waiting = state_is_waiting(thread->state);
	int64_t *slot = &vcpu->recent_steal[host->now / TICK_NS % TICKS_PER_S];
	int64_t until = host->now;

	if (waiting && !status_wait_is_certain(host, thread)) {
		until = MAX(thread->since, vcpu->settled_until);
		vcpu->blind_at = host->now;
	}

	const int64_t steal = add_steal(host, vcpu, until);

	vcpu->settled_until = until;
	/* A wait that was confirmed late belongs mostly to earlier ticks. */
	vcpu->last_second_steal += MIN(steal, TICK_NS) - *slot;
	*slot = MIN(steal, TICK_NS);
	if (!waiting && vcpu->last_second_steal == 0)
		deactivate(&host->vcpus, vcpu);
}

static void tick(struct host *host)
{
	for (GList *link = host->vcpus.active.head, *next; link; link = next) {
		next = link->next;
		settle(host, link->data);
	}
}

/* Time may jump across a loss of everything, which would leave old ticks in the last second. */
static void lose(struct host *host, struct cpu *cpu, bool user_space)
{
	for (GList *link = host->vcpus.active.head; link && !cpu && !user_space;
	     link = link->next) {
		struct vcpu *vcpu = link->data;

		memset(vcpu->recent_steal, 0, sizeof(vcpu->recent_steal));
		vcpu->last_second_steal = 0;
	}
}

static void release(struct host *host)
{
	while (host->vcpus.departed.length)
		destroy(host, g_queue_pop_head_link(&host->vcpus.departed)->data);
}

const struct provider vcpu_provider = {
	.on = {
		[EVENT_KVM_ENTRY] = on_kvm_entry,
		[EVENT_KVM_EXIT] = on_kvm_exit,
		[EVENT_KVM_OTHER] = on_kvm_other,
	},
	.tick = tick,
	.lose = lose,
	.release = release,
};

bool vcpu_is_certain(const struct host *host, const struct vcpu *vcpu)
{
	const struct cpu *cpu = host_cpu(host, vcpu->thread->cpu);
	const int64_t second_ago = host->now - NS_PER_S;

	return vcpu->mode != VCPU_UNKNOWN && vcpu->blind_at <= second_ago &&
	       (!cpu || cpu->losses.until <= second_ago);
}

struct vcpu_totals vcpu_totals(const struct host *host, const struct vcpu *vcpu)
{
	const struct thread *thread = vcpu->thread;

	if (!thread)
		return vcpu->final;
	return (struct vcpu_totals){
		.run_ns = status_total(host, thread, THREAD_RUNNING),
		.steal_ns = status_total(host, thread, THREAD_PREEMPTED) +
			    status_total(host, thread, THREAD_WOKEN),
		.slices = thread->slices,
	};
}

int64_t vcpu_mode_total(const struct host *host, const struct vcpu *vcpu, enum vcpu_mode mode)
{
	const int64_t until = is_stolen(mode) ? vcpu->settled_until : host->now;

	return vcpu->spent[mode] + (vcpu->mode == mode ? MAX(0, until - vcpu->since) : 0);
}

enum vcpu_mode vcpu_mode_of(const struct span *span)
{
	return span->value & ((1 << MODE_BITS) - 1);
}

void vcpu_split(const struct vcpu *vcpu, int64_t from, int64_t to, int64_t ns[VCPU_MODE_COUNT],
		struct exit_counts *exits)
{
	struct series_cursor cursor = series_seek(&vcpu->modes, from, to);
	struct span span;

	memset(ns, 0, VCPU_MODE_COUNT * sizeof(*ns));
	ns[VCPU_UNKNOWN] = to - from;
	while (series_next(&cursor, &span)) {
		ns[vcpu_mode_of(&span)] += span.to - span.from;
		ns[VCPU_UNKNOWN] -= span.to - span.from;
		if (span.entered && span.value >> MODE_BITS)
			count_exit(exits, (uint16_t) (span.value >> MODE_BITS));
	}
}

const char *vcpu_mode_name(enum vcpu_mode mode)
{
	static const char *const names[VCPU_MODE_COUNT] = {
		"unknown",   "running", "guest",  "hypervisor",
		"preempted", "waiting", "halted", "blocked",
	};

	return names[mode];
}

static gint compare_vcpus(gconstpointer a, gconstpointer b)
{
	const struct vcpu *left = *(struct vcpu *const *) a, *right = *(struct vcpu *const *) b;

	if (left->pid != right->pid)
		return left->pid < right->pid ? -1 : 1;
	return left->index != right->index ? left->index - right->index : left->tid - right->tid;
}

GPtrArray *vcpus_sorted(const struct vcpus *vcpus, bool with_departed)
{
	GPtrArray *sorted = g_ptr_array_new();

	for (const GList *link = vcpus->departed.head; link && with_departed; link = link->next)
		g_ptr_array_add(sorted, link->data);
	for (const GList *link = vcpus->present.head; link; link = link->next)
		g_ptr_array_add(sorted, link->data);
	g_ptr_array_sort(sorted, compare_vcpus);
	return sorted;
}
