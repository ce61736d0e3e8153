#include "providers/join/thefts.h"

#include "providers/sched/running.h"
#include "providers/sched/status.h"

#include <stdlib.h>

/* To find a wait's thread takes as long as to read this many spans. */
#define LOOKUP_WORK 4

/*
 * A guest's CPU has no event during a wait, so any moment of that names the thread. The middle is
 * the one that an error of the clock is least likely to move out of it.
 */
static bool find_thread(struct theft *theft, int32_t id)
{
	const struct model *model = member_model(theft->link->guest);
	const struct cpu *cpu = model_cpu(model, id);
	const int64_t half = (theft->to - theft->from) / 2;
	int64_t readings[2];

	if (!cpu || !alignment_to_guest(&theft->link->alignment, theft->from + half, readings) ||
	    readings[0] < model->history.start || readings[1] - half > model->now)
		return false;
	theft->guest_time = MIN(readings[1], model->now);

	const struct tenure tenure = running_at(model, cpu, theft->guest_time);

	theft->thread = tenure.thread;
	return tenure.known && (readings[0] == readings[1] ||
				running_at(model, cpu, readings[0]).thread == theft->thread);
}

/* Returns how far it got. */
static int64_t visit_vcpu(const struct link *link, int32_t cpu, int64_t from, int64_t to,
			  struct theft_visitor *visitor)
{
	const struct vm *vm = &link->alignment.vm;
	const struct thread *vcpu = vm_vcpu(vm, cpu);

	from = MAX(from, vm->sched->model->history.start);
	if (!vcpu || from >= to)
		return to;

	struct status_cursor cursor =
		status_seek(vm->sched, vcpu, from, MIN(to, vm->sched->model->now));

	visitor->work -= LOOKUP_WORK;
	for (struct status status; status_next(&cursor, &status); visitor->work--) {
		struct theft theft = { link, vcpu, NULL, status.cpu, status.from, status.to, 0 };

		if (visitor->work <= 0)
			return status.from;
		if (!state_is_waiting(status.state) || status.from >= status.to)
			continue;
		visitor->work -= LOOKUP_WORK;
		if (find_thread(&theft, cpu))
			visitor->visit(visitor->context, &theft);
	}
	return to;
}

bool thefts_visit_guest(const struct member *guest, int32_t cpu, int64_t from, int64_t to,
			struct theft_visitor *visitor)
{
	const int32_t last = cpu == ID_UNKNOWN ? member_model(guest)->cpu_count - 1 : cpu;
	const struct link *link;
	bool covered = false;

	for (guint cursor = 0; (link = links_next_of_guest(guest, from, to, &cursor));
	     covered = true)
		for (int32_t each = MAX(cpu, 0); each <= last; each++)
			visit_vcpu(link, each, alignment_to_host(&link->alignment, from),
				   alignment_to_host(&link->alignment, to), visitor);
	return covered;
}

static void charge(void *context, const struct theft *theft)
{
	const struct thread *thread = theft->thread;
	const uint64_t session = theft->link->guest->serial;
	struct robbed *robbed = context;
	struct robbed_thread *entry = robbed->threads, *lightest = entry;

	if (!thread)
		return;
	for (; entry < robbed->threads + robbed->count; entry++) {
		if (entry->serial == thread->serial && entry->session == session)
			break;
		lightest = entry->weight < lightest->weight ? entry : lightest;
	}
	if (entry == robbed->threads + ROBBED_LIMIT) {
		entry = lightest;
		*entry = (struct robbed_thread){ session, thread->serial, .weight = entry->weight };
	} else if (entry == robbed->threads + robbed->count) {
		robbed->count++;
		*entry = (struct robbed_thread){ .session = session, .serial = thread->serial };
	}
	entry->tid = thread->tid;
	entry->pid = thread->pid;
	entry->comm = thread_comm_at(thread, theft->guest_time);
	entry->ns += theft->to - theft->from;
	entry->weight += theft->to - theft->from;
}

int64_t robbed_add(struct robbed *robbed, const struct member *host, const struct thread *vcpu,
		   int64_t from, int64_t to, bool only_sure, int64_t *work)
{
	struct theft_visitor visitor = { charge, robbed, *work };
	const struct link *link;

	for (guint cursor = 0;
	     visitor.work > 0 && (link = links_next_of_vm(host, vcpu->guest, from, to, &cursor));) {
		int64_t start, end;

		alignment_reach(&link->alignment, true, &start, &end);
		if (only_sure)
			end = alignment_sure_until(&link->alignment);
		if (from < end)
			from = visit_vcpu(link, vm_cpu_of(&link->alignment.vm, vcpu),
					  MAX(from, MIN(start, to)), MIN(to, end), &visitor);
	}
	*work = visitor.work;
	return from;
}

static int compare_robbed(const void *a, const void *b)
{
	const struct robbed_thread *left = a, *right = b;

	return left->ns != right->ns ? (left->ns < right->ns) - (left->ns > right->ns)
				     : left->tid - right->tid;
}

void robbed_rank(struct robbed *robbed)
{
	qsort(robbed->threads, robbed->count, sizeof(*robbed->threads), compare_robbed);
}
