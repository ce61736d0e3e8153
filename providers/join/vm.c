#include "providers/join/vm.h"

#include "providers/sched/loss.h"
#include "providers/sched/status.h"

/* The most states that are read beyond a run's first, to find its end and the next one. */
#define LOOK_AHEAD 6

/* A thread may be forgotten, so it is looked up each time. */
struct life {
	int32_t tid;
	uint64_t serial;
};

/*
 * An index is the CPU's number or its APIC id, which has the same order. So the order serves where
 * all are there, and has to where the threads have no names.
 */
static struct vm vm_of(const struct vcpus *all, struct vcpu *const *vcpus, guint count,
		       int32_t cpu_count)
{
	const bool by_order = count == (guint) cpu_count || vcpus[0]->index == ID_UNKNOWN;
	const struct vm vm = { all->sched, guest_ref(vcpus[0]->guest),
			       .vcpus = g_array_new(FALSE, TRUE, sizeof(struct life)) };

	for (guint i = 0; i < count; i++) {
		const struct thread *thread = threads_deref(&all->sched->model->threads,
							    vcpus[i]->ref, vcpus[i]->found_at);
		const guint cpu = by_order ? i : (guint) vcpus[i]->index;

		if (!thread)
			continue;
		g_array_set_size(vm.vcpus, MAX(vm.vcpus->len, cpu + 1));
		g_array_index(vm.vcpus, struct life, cpu) =
			(struct life){ thread->tid, thread->serial };
	}
	return vm;
}

static gint compare_guests(gconstpointer a, gconstpointer b)
{
	const struct guest *left = (*(struct vcpu *const *) a)->guest;
	const struct guest *right = (*(struct vcpu *const *) b)->guest;
	const uint64_t left_serial = left ? left->serial : 0;
	const uint64_t right_serial = right ? right->serial : 0;

	return (left_serial > right_serial) - (left_serial < right_serial);
}

GArray *vms_list(const struct vcpus *vcpus, int32_t cpu_count)
{
	g_autoptr(GPtrArray) sorted = vcpus_sorted(vcpus, true);
	struct vcpu *const *all = (struct vcpu *const *) sorted->pdata;
	GArray *vms = g_array_new(FALSE, FALSE, sizeof(struct vm));

	g_array_set_clear_func(vms, (GDestroyNotify) vm_release);
	/* Two guests may have had one pid. The sort is stable, so the vCPUs stay in their order. */
	g_ptr_array_sort(sorted, compare_guests);
	for (guint first = 0, end = 0; first < sorted->len; first = end) {
		while (end < sorted->len && all[end]->guest == all[first]->guest)
			end++;
		if (!all[first]->guest)
			continue;

		struct vm vm = vm_of(vcpus, all + first, end - first, cpu_count);

		if (vm.vcpus->len >= (guint) cpu_count)
			g_array_append_val(vms, vm);
		else
			vm_release(&vm);
	}
	return vms;
}

void vm_copy(struct vm *copy, const struct vm *vm)
{
	*copy = (struct vm){ vm->sched, guest_ref(vm->guest), .vcpus = g_array_ref(vm->vcpus) };
}

void vm_release(struct vm *vm)
{
	g_clear_pointer(&vm->guest, guest_unref);
	g_clear_pointer(&vm->vcpus, g_array_unref);
}

const struct thread *vm_vcpu(const struct vm *vm, int32_t cpu)
{
	if ((guint) cpu >= vm->vcpus->len)
		return NULL;

	const struct life *life = &g_array_index(vm->vcpus, struct life, cpu);

	return threads_find_life(&vm->sched->model->threads, life->tid, life->serial);
}

int32_t vm_cpu_of(const struct vm *vm, const struct thread *thread)
{
	for (guint cpu = 0; cpu < vm->vcpus->len; cpu++)
		if (g_array_index(vm->vcpus, struct life, cpu).serial == thread->serial)
			return (int32_t) cpu;
	return ID_UNKNOWN;
}

/* A thread that sleeps stays so through a loss, though it may have woken in it. */
static bool may_have_run(const struct sched *sched, const struct status *status)
{
	const struct loss_log *losses = &sched->losses.kernel;

	return status->state == THREAD_RUNNING || status->state == THREAD_UNKNOWN ||
	       (status->state == THREAD_BLOCKED && losses->until >= status->from &&
		loss_log_overlaps(losses, status->from, status->to));
}

/* `first` is the state that the run begins with, and the cursor is just beyond it. */
static struct vcpu_run finish_run(const struct sched *sched, struct status_cursor *cursor,
				  const struct status *first)
{
	struct vcpu_run run = { first->from, first->to, first->to };
	bool seen = first->state == THREAD_RUNNING;
	struct status status;

	for (int i = 0; i < LOOK_AHEAD && status_next(cursor, &status); i++) {
		if (may_have_run(sched, &status)) {
			if (run.next > run.to)
				break;
			run.to = status.to;
			seen &= status.state == THREAD_RUNNING;
		}
		run.next = status.to;
	}
	run.to = MIN(run.to, sched->model->now);
	run.next = seen ? MIN(run.next, sched->model->now) : run.to;
	return run;
}

bool vm_find_run(const struct vm *vm, int32_t cpu, int64_t from, int64_t to, struct vcpu_run *run)
{
	const struct thread *vcpu = vm_vcpu(vm, cpu);

	if (!vcpu || from > vm->sched->model->now)
		return false;

	struct status_cursor cursor = status_seek_uncut(vm->sched, vcpu, from);
	struct status status = { .from = INT64_MAX };
	bool more = status_next(&cursor, &status);

	/* Before it was first seen, a thread may have been doing anything, if it was there. */
	if (status.from > from && status.state != THREAD_FORKED) {
		const int64_t end = MIN(status.from, vm->sched->model->now);

		*run = (struct vcpu_run){ 0, end, end };
		return true;
	}
	for (; more && status.from <= to; more = status_next(&cursor, &status)) {
		if (may_have_run(vm->sched, &status)) {
			*run = finish_run(vm->sched, &cursor, &status);
			return true;
		}
	}
	return false;
}
