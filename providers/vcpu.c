#include "providers/vcpu.h"

#include "providers/sched/status.h"

#define MODE_BITS 4
#define MODE_MASK ((1U << MODE_BITS) - 1)
#define KVM_TRANSITIONS (EVENT_BIT(EVENT_KVM_ENTRY) | EVENT_BIT(EVENT_KVM_EXIT))

const int64_t vcpu_wait_bounds[WAIT_BUCKET_COUNT - 1] = {
	NS_PER_MS / 10, NS_PER_MS,	 5 * NS_PER_MS,	  10 * NS_PER_MS,
	50 * NS_PER_MS, 100 * NS_PER_MS, 250 * NS_PER_MS, NS_PER_S,
};

void vcpus_init(struct vcpus *vcpus, const struct sched *sched)
{
	*vcpus = (struct vcpus){ .sched = sched };
}

static int64_t now_of(const struct vcpus *vcpus)
{
	return vcpus->sched->model->now;
}

static bool sees_transitions(const struct vcpus *vcpus)
{
	return (vcpus->sched->model->kinds & KVM_TRANSITIONS) == KVM_TRANSITIONS;
}

static void enter(const struct vcpus *vcpus, struct vcpu *vcpu, enum vcpu_mode mode,
		  uint16_t exit_code)
{
	struct model *model = vcpus->sched->model;
	const int64_t now = model->now;

	if (SELDOM(vcpu->mode == VCPU_UNKNOWN || mode == VCPU_UNKNOWN))
		vcpu->blind_at = now;
	vcpu->spent[vcpu->mode] += now - vcpu->since;
	vcpu->mode = mode;
	vcpu->since = now;
	series_append(&model->history, &vcpu->modes, now, (uint32_t) exit_code << MODE_BITS | mode);
}

static void count_wait(struct vcpu *vcpu, int64_t length)
{
	size_t bucket = 0;

	while (bucket < WAIT_BUCKET_COUNT - 1 && length > vcpu_wait_bounds[bucket])
		bucket++;
	vcpu->waits[bucket]++;
	vcpu->waits_ns += length;
}

static enum vcpu_mode mode_for(const struct vcpus *vcpus, const struct vcpu *vcpu)
{
	switch (vcpu->thread->state) {
	case THREAD_RUNNING:
		return sees_transitions(vcpus) ? VCPU_HYPERVISOR : VCPU_RUNNING;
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

static void follow(struct vcpus *vcpus, struct vcpu *vcpu)
{
	const enum vcpu_mode mode = mode_for(vcpus, vcpu);

	if (vcpu_mode_is_steal(vcpu->mode))
		count_wait(vcpu, now_of(vcpus) - vcpu->since);
	if (mode == VCPU_UNKNOWN)
		vcpu->halted = false;
	enter(vcpus, vcpu, mode, 0);
	if (vcpu_mode_is_steal(mode) && !vcpu->active_link.data) {
		vcpu->active_link.data = vcpu;
		vcpu->settled_until = now_of(vcpus);
		g_queue_push_tail_link(&vcpus->active, &vcpu->active_link);
	}
}

static void on_state(void *vcpus, const struct transition *change)
{
	if (change->thread->vcpu)
		follow(vcpus, change->thread->vcpu);
}

static void on_corrected(void *self, const struct transition *change)
{
	const struct vcpus *vcpus = self;
	struct vcpu *vcpu = change->thread->vcpu;

	if (!vcpu)
		return;
	vcpu->mode = mode_for(vcpus, vcpu);
	series_append(&vcpus->sched->model->history, &vcpu->modes, vcpu->since, vcpu->mode);
	vcpu->halted = false;
	vcpu->blind_at = now_of(vcpus);
}

static void join_guest(const struct vcpus *vcpus, struct vcpu *vcpu)
{
	guests_join(&vcpus->sched->model->guests, vcpu->thread);
	guest_unref(vcpu->guest);
	vcpu->guest = guest_ref(vcpu->thread->guest);
}

static void on_process(void *vcpus, const struct transition *change)
{
	if (change->thread->vcpu)
		join_guest(vcpus, change->thread->vcpu);
}

static G_NO_INLINE struct vcpu *attach(struct vcpus *vcpus, struct thread *thread)
{
	if (vcpus->present.length == VCPU_LIMIT) {
		vcpus->refused++;
		return NULL;
	}

	struct vcpu *vcpu = thread->vcpu = g_new0(struct vcpu, 1);

	thread->followed = true;
	vcpu->thread = thread;
	vcpu->ref = thread->ref;
	vcpu->tid = thread->tid;
	vcpu->index = thread->vcpu_index = ID_UNKNOWN;
	vcpu->since = vcpu->found_at = now_of(vcpus);
	/* What it waited before it showed what it is counts too. */
	vcpu->steal_by_kind[CULPRIT_UNKNOWN] = vcpu_totals(vcpus, vcpu).steal_ns;
	vcpu->link.data = vcpu;
	g_queue_push_tail_link(&vcpus->present, &vcpu->link);
	join_guest(vcpus, vcpu);
	follow(vcpus, vcpu);
	return vcpu;
}

void vcpus_deactivate(struct vcpus *vcpus, struct vcpu *vcpu)
{
	if (vcpu->active_link.data)
		g_queue_unlink(&vcpus->active, &vcpu->active_link);
	vcpu->active_link.data = NULL;
}

static void detach(struct vcpus *vcpus, struct vcpu *vcpu)
{
	vcpus_deactivate(vcpus, vcpu);
	g_queue_unlink(&vcpus->present, &vcpu->link);
	vcpu->thread->vcpu = NULL;
	vcpu->thread = NULL;
}

static void destroy(const struct vcpus *vcpus, struct vcpu *vcpu)
{
	series_release(&vcpus->sched->model->history, &vcpu->modes);
	guest_unref(vcpu->guest);
	g_free(vcpu);
}

static void on_departure(void *self, const struct transition *change)
{
	struct vcpus *vcpus = self;
	struct vcpu *vcpu = change->thread->vcpu;

	if (!vcpu)
		return;
	enter(vcpus, vcpu, VCPU_UNKNOWN, 0);
	vcpu->final = vcpu_totals(vcpus, vcpu);
	vcpu->departed_at = now_of(vcpus);
	guests_leave(&vcpus->sched->model->guests, vcpu->thread, vcpu->departed_at);
	detach(vcpus, vcpu);
	g_queue_push_tail_link(&vcpus->departed, &vcpu->link);
	vcpus->departures++;
	if (vcpus->departed.length > DEPARTED_VCPU_LIMIT)
		destroy(vcpus, g_queue_pop_head_link(&vcpus->departed)->data);
}

static bool has_index(const struct guest *guest, int32_t index)
{
	for (guint i = 0; guest && i < guest->vcpus->len; i++)
		if (((const struct thread *) guest->vcpus->pdata[i])->vcpu_index == index)
			return true;
	return false;
}

/*
 * A thread that a vCPU starts carries the vCPU's name until it takes its own. So a name does not
 * count if the guest already has that vCPU, and a vCPU by name alone ends with the name.
 */
static void on_renamed(void *self, const struct transition *change)
{
	struct vcpus *vcpus = self;
	struct guests *guests = &vcpus->sched->model->guests;
	struct thread *thread = change->thread;
	struct vcpu *vcpu = thread->vcpu;
	const int32_t index = kvm_vcpu_index(&thread->comm);

	if (index == ID_UNKNOWN) {
		if (vcpu && !vcpu->proven) {
			guests_disown(guests, thread);
			detach(vcpus, vcpu);
			destroy(vcpus, vcpu);
		}
		return;
	}
	if (!vcpu && !has_index(guests_find(guests, thread->pid), index))
		vcpu = attach(vcpus, thread);
	if (vcpu)
		vcpu->index = thread->vcpu_index = index;
}

static struct vcpu *certify(struct vcpus *vcpus, struct thread *thread, int32_t vcpu_id)
{
	struct vcpu *vcpu = thread->vcpu ? thread->vcpu : attach(vcpus, thread);

	if (!vcpu)
		return NULL;
	vcpu->proven = true;
	if (vcpu->index == ID_UNKNOWN && vcpu_id >= 0 && vcpu_id < VCPU_LIMIT)
		vcpu->index = thread->vcpu_index = vcpu_id;
	return vcpu;
}

static void on_facts(void *vcpus, const struct resolved_event *in)
{
	if (in->event->task.is_vcpu && in->thread->state != THREAD_EXITED)
		certify(vcpus, in->thread, in->event->task.vcpu_index);
}

/* A KVM event belongs to the CPU's running thread, and proves it a vCPU. */
static struct vcpu *prove(struct vcpus *vcpus, struct thread *thread, int32_t vcpu_id)
{
	struct vcpu *vcpu = certify(vcpus, thread, vcpu_id);

	if (vcpu)
		vcpu->halted = false;
	return vcpu;
}

static void count_exit(struct exit_counts *counts, uint16_t code)
{
	size_t i = 0;

	while (i < counts->count && counts->codes[i] != code)
		i++;
	if (i == EXIT_REASON_LIMIT)
		return;
	if (i == counts->count)
		counts->codes[counts->count++] = code;
	counts->exits[i]++;
}

void vcpus_on_kvm_entry(struct vcpus *vcpus, const struct resolved_event *in)
{
	struct vcpu *vcpu = prove(vcpus, in->thread, in->event->kvm.vcpu_id);

	if (vcpu && sees_transitions(vcpus))
		enter(vcpus, vcpu, VCPU_GUEST, 0);
}

void vcpus_on_kvm_exit(struct vcpus *vcpus, const struct resolved_event *in)
{
	const uint16_t code = kvm_exit_code(in->event->kvm.isa, in->event->kvm.reason);
	struct vcpu *vcpu = prove(vcpus, in->thread, in->event->kvm.vcpu_id);

	if (!vcpu)
		return;
	vcpu->halted = kvm_exit_is_halt(code);
	count_exit(&vcpu->exits, code);
	enter(vcpus, vcpu, mode_for(vcpus, vcpu), code);
}

static void on_kvm_other(void *vcpus, const struct resolved_event *in)
{
	prove(vcpus, in->thread, ID_UNKNOWN);
}

static void release(void *self)
{
	struct vcpus *vcpus = self;

	while (vcpus->present.length)
		destroy(vcpus, g_queue_pop_head_link(&vcpus->present)->data);
	while (vcpus->departed.length)
		destroy(vcpus, g_queue_pop_head_link(&vcpus->departed)->data);
}

const struct provider vcpu_provider = {
	.on_event = {
		[EVENT_THREAD_FACTS] = on_facts,
		[EVENT_KVM_OTHER] = on_kvm_other,
	},
	.on_transition = {
		[TRANSITION_STATE] = on_state,
		[TRANSITION_CORRECTED] = on_corrected,
		[TRANSITION_RENAMED] = on_renamed,
		[TRANSITION_PROCESS] = on_process,
		[TRANSITION_PROGRAM_ENDED] = on_departure,
		[TRANSITION_FORGOTTEN] = on_departure,
	},
	.release = release,
};

bool vcpu_is_certain(const struct vcpus *vcpus, const struct vcpu *vcpu)
{
	const struct cpu *cpu = model_cpu(vcpus->sched->model, vcpu->thread->cpu);
	const int64_t second_ago = now_of(vcpus) - NS_PER_S;

	return vcpu->mode != VCPU_UNKNOWN && vcpu->blind_at <= second_ago &&
	       (!cpu || cpu->losses.until <= second_ago);
}

struct vcpu_totals vcpu_totals(const struct vcpus *vcpus, const struct vcpu *vcpu)
{
	const struct thread *thread = vcpu->thread;

	if (!thread)
		return vcpu->final;
	return (struct vcpu_totals){
		.run_ns = status_total(vcpus->sched, thread, THREAD_RUNNING),
		.steal_ns = status_total(vcpus->sched, thread, THREAD_PREEMPTED) +
			    status_total(vcpus->sched, thread, THREAD_WOKEN),
		.slices = thread->slices,
	};
}

int64_t vcpu_mode_total(const struct vcpus *vcpus, const struct vcpu *vcpu, enum vcpu_mode mode)
{
	const int64_t until = vcpu_mode_is_steal(mode) ? vcpu->settled_until : now_of(vcpus);

	return vcpu->spent[mode] + (vcpu->mode == mode ? MAX(0, until - vcpu->since) : 0);
}

void vcpu_split(const struct vcpus *vcpus, const struct vcpu *vcpu, int64_t from, int64_t to,
		int64_t ns[VCPU_MODE_COUNT], struct exit_counts *exits)
{
	const int64_t known_until =
		vcpu->thread ? status_known_until(vcpus->sched, vcpu->thread) : to;
	struct series_cursor cursor = series_seek(&vcpu->modes, from, CLAMP(known_until, from, to));
	struct span span;

	memset(ns, 0, VCPU_MODE_COUNT * sizeof(*ns));
	ns[VCPU_UNKNOWN] = to - from;
	while (series_next(&cursor, &span)) {
		ns[span.value & MODE_MASK] += span.to - span.from;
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

int64_t vcpus_mean_steal(const struct guest *guest)
{
	int64_t sum = 0;

	for (guint i = 0; i < guest->vcpus->len; i++)
		sum += ((const struct thread *) guest->vcpus->pdata[i])->vcpu->last_second_steal;
	return sum / MAX(guest->vcpus->len, 1);
}

static gint compare_vcpus(gconstpointer a, gconstpointer b)
{
	const struct vcpu *left = *(struct vcpu *const *) a, *right = *(struct vcpu *const *) b;

	if (guest_pid(left->guest) != guest_pid(right->guest))
		return guest_pid(left->guest) - guest_pid(right->guest);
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
