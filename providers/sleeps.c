#include "providers/sleeps.h"

#include "providers/sched/status.h"

#include <stdlib.h>

/* An entry of `wakers` is a CPU's id, a thread_ref or a source_id, above one of these. */
enum waker_kind {
	WAKER_UNKNOWN, /* something on that CPU, which was idle or not known */
	WAKER_THREAD,
	WAKER_INTERRUPT,
	WAKER_PARENT,
};
#define WAKER_KIND_BITS 2
#define WAKER_KIND_MASK ((1U << WAKER_KIND_BITS) - 1)

/* See is_plausible_waker(). */
#define HANDOVER_NS (5 * NS_PER_MS)
#define HANDOVER_SPAN_LIMIT 16

void sleeps_init(struct sleeps *sleeps, const struct interrupts *interrupts)
{
	*sleeps = (struct sleeps){ interrupts->vcpus->sched, interrupts,
				   .ended = g_array_new(FALSE, FALSE, sizeof(struct ended_wait)) };
	kernel_stacks_init(&sleeps->stacks);
}

static struct thread_sleeps *own_of(struct thread *thread)
{
	return thread->sleeps ? thread->sleeps : (thread->sleeps = g_new0(struct thread_sleeps, 1));
}

/* A waking that was folded is told late, and in a damaged trace it may have been overtaken. */
static inline void record_waker(struct model *model, struct thread *thread, int64_t time,
				uint32_t value)
{
	thread->last_waker_at = MAX(thread->last_waker_at, time);
	series_append(&model->history, &thread->wakers, thread->last_waker_at, value);
}

/* The kernel wakes a handler's own thread, irq/N-NAME, just after the handler has returned. */
static G_NO_INLINE source_id handler_of(const struct sleeps *sleeps, const struct thread *thread,
					int32_t cpu)
{
	const long number = strtol(comm_string(&thread->comm).text + strlen("irq/"), NULL, 10);

	return interrupts_last_handler(sleeps->interrupts, cpu, (int32_t) number);
}

static inline uint32_t context_of(const struct sleeps *sleeps, const struct resolved_event *in)
{
	const struct cpu *cpu = in->cpu;
	source_id source = 0;

	if (SELDOM(in->thread->is_handler))
		source = handler_of(sleeps, in->thread, cpu->id);
	if (!source)
		source = interrupts_current(sleeps->interrupts, cpu->id);
	if (source)
		return (uint32_t) source << WAKER_KIND_BITS | WAKER_INTERRUPT;
	return cpu->running.thread ? cpu->running.thread->ref << WAKER_KIND_BITS | WAKER_THREAD
				   : (uint32_t) cpu->id << WAKER_KIND_BITS | WAKER_UNKNOWN;
}

void sleeps_on_waking(const struct sleeps *sleeps, struct model *model,
		      const struct resolved_event *in)
{
	record_waker(model, in->thread, model->now - in->event->task.waking_lead,
		     context_of(sleeps, in));
}

/* Without wakings this has to do. A wake-up that was handed to its CPU comes in a vector. */
static void take_wakeup(const struct sleeps *sleeps, struct model *model,
			const struct resolved_event *in)
{
	const source_id source = interrupts_current(sleeps->interrupts, in->cpu->id);

	if (source != source_of_vector(VECTOR_RESCHEDULE) &&
	    source != source_of_vector(VECTOR_CALL_FUNCTION) &&
	    source != source_of_vector(VECTOR_CALL_FUNCTION_SINGLE) &&
	    in->thread->state == THREAD_WOKEN && in->thread->since == model->now)
		record_waker(model, in->thread, model->now, context_of(sleeps, in));
}

void sleeps_on_wakeup(const struct sleeps *sleeps, struct model *model,
		      const struct resolved_event *in)
{
	const event_set telling = EVENT_BIT(EVENT_WAKING) | EVENT_BIT(EVENT_SOFTIRQ_ENTRY);

	if (SELDOM((model->kinds & telling) == EVENT_BIT(EVENT_SOFTIRQ_ENTRY)))
		take_wakeup(sleeps, model, in);
}

static void on_fork(void *self, const struct resolved_event *in)
{
	struct model *model = ((struct sleeps *) self)->sched->model;
	const struct thread *parent = in->cpu->running.thread;

	if (parent && parent != in->thread)
		record_waker(model, in->thread, model->now,
			     parent->ref << WAKER_KIND_BITS | WAKER_PARENT);
}

static void on_stack(void *self, const struct resolved_event *in)
{
	struct sleeps *sleeps = self;
	struct model *model = sleeps->sched->model;
	struct thread *thread = threads_find(&model->threads, in->event->kernel_stack.tid);
	const struct event_text frames = in->event->kernel_stack.frames;

	if (thread && thread->state == THREAD_BLOCKED)
		series_append(&model->history, &own_of(thread)->stacks, model->now,
			      kernel_stacks_add(&sleeps->stacks, event_text_of(in->batch, frames),
						frames.length, model->now));
}

static G_NO_INLINE void begin_block(struct sleeps *sleeps, struct thread *thread)
{
	if (!thread || thread->state != THREAD_BLOCKED ||
	    thread->last_reason != SWITCH_UNINTERRUPTIBLE || own_of(thread)->block_link.data)
		return;
	thread->followed = true;
	thread->sleeps->blocked_at = sleeps->sched->model->now;
	thread->sleeps->block_link.data = thread;
	g_queue_push_tail_link(&sleeps->blocked, &thread->sleeps->block_link);
}

void sleeps_on_switch(struct sleeps *sleeps, const struct resolved_event *in)
{
	if (SELDOM(in->event->sched_switch.reason == SWITCH_UNINTERRUPTIBLE))
		begin_block(sleeps, in->thread);
}

static void on_thread_state(void *self, const struct resolved_event *in)
{
	if (in->event->task.state == FOUND_UNINTERRUPTIBLE)
		begin_block(self, in->thread);
}

/* False if it was in none. */
static bool drop_block(struct sleeps *sleeps, const struct thread *thread)
{
	if (!thread->sleeps || !thread->sleeps->block_link.data)
		return false;
	g_queue_unlink(&sleeps->blocked, &thread->sleeps->block_link);
	thread->sleeps->block_link.data = NULL;
	return true;
}

static void end_block(struct sleeps *sleeps, const struct thread *thread)
{
	const struct model *model = sleeps->sched->model;

	if (!drop_block(sleeps, thread) || thread->state == THREAD_UNKNOWN)
		return;

	const struct ended_wait block = { thread->ref, thread->sleeps->blocked_at, model->now };

	if (block.to - block.from <= model->interest.long_block ||
	    sleeps_in_doubt(sleeps, block.from))
		return;
	if (sleeps->ended->len < ENDED_BLOCK_LIMIT || thread_is_vcpu(thread))
		g_array_append_val(sleeps->ended, block);
	else
		sleeps->unjudged++;
}

static void on_state(void *self, const struct transition *change)
{
	if (SELDOM(((struct sleeps *) self)->blocked.length))
		end_block(self, change->thread);
}

static void on_corrected(void *self, const struct transition *change)
{
	drop_block(self, change->thread);
}

static void on_program_ended(void *self, const struct transition *change)
{
	struct model *model = ((struct sleeps *) self)->sched->model;
	struct thread *thread = change->thread;

	if (thread->state != THREAD_EXITED)
		return;
	series_seal(&model->history, &thread->wakers, model->now);
	if (thread->sleeps)
		series_seal(&model->history, &thread->sleeps->stacks, model->now);
}

static void forget(struct sleeps *sleeps, struct thread *thread)
{
	series_release(&sleeps->sched->model->history, &thread->wakers);
	if (!thread->sleeps)
		return;
	drop_block(sleeps, thread);
	series_release(&sleeps->sched->model->history, &thread->sleeps->stacks);
	g_clear_pointer(&thread->sleeps, g_free);
}

static void on_forgotten(void *self, const struct transition *change)
{
	forget(self, change->thread);
}

static void end_tick(void *self)
{
	GArray *ended = ((struct sleeps *) self)->ended;

	if (ended->len)
		g_array_set_size(ended, 0);
}

static void release(void *self)
{
	struct sleeps *sleeps = self;

	for (struct thread *each = NULL;
	     (each = threads_next(&sleeps->sched->model->threads, each));)
		forget(sleeps, each);
	g_array_unref(sleeps->ended);
	kernel_stacks_release(&sleeps->stacks);
}

const struct provider sleeps_provider = {
	.on_event = {
		[EVENT_FORK] = on_fork,
		[EVENT_THREAD_STATE] = on_thread_state,
		[EVENT_KERNEL_STACK] = on_stack,
	},
	.on_transition = {
		[TRANSITION_STATE] = on_state,
		[TRANSITION_CORRECTED] = on_corrected,
		[TRANSITION_PROGRAM_ENDED] = on_program_ended,
		[TRANSITION_FORGOTTEN] = on_forgotten,
	},
	.end_tick = end_tick,
	.release = release,
};

static bool was_last_woken_by(const struct thread *thread, const struct thread *waker, int64_t time)
{
	struct span span;

	return series_entry_at(&thread->wakers, time, &span) &&
	       span.value == (waker->ref << WAKER_KIND_BITS | WAKER_THREAD);
}

/*
 * Where interrupts are not traced, the thread on the waking's CPU may only have been under one. It
 * is believed if it is of the same process, returns a wake-up, or slept close to that moment.
 */
static bool is_plausible_waker(const struct sleeps *sleeps, const struct thread *waker,
			       const struct thread *woken, int64_t time)
{
	if (interrupts_are_complete(sleeps->interrupts) ||
	    (waker->pid == woken->pid && waker->pid != ID_UNKNOWN) ||
	    was_last_woken_by(waker, woken, time))
		return true;

	struct status_cursor cursor =
		status_seek(sleeps->sched, waker, time - HANDOVER_NS, time + HANDOVER_NS);
	struct status status;

	for (int i = 0; i < HANDOVER_SPAN_LIMIT && status_next(&cursor, &status); i++)
		if (status.state == THREAD_BLOCKED || status.state == THREAD_EXITED)
			return true;
	return false;
}

struct waker sleeps_waker(const struct sleeps *sleeps, const struct thread *thread, int64_t from,
			  int64_t to)
{
	struct span span;

	if (!series_entry_at(&thread->wakers, to, &span))
		return (struct waker){ 0 };
	/* A waking can come just before the switch that begins the sleep. */
	if (span.from < from &&
	    (from - span.from > EARLY_WAKING_NS ||
	     status_at(sleeps->sched, thread, span.from).state != THREAD_RUNNING))
		return (struct waker){ 0 };

	const uint32_t who = span.value >> WAKER_KIND_BITS;
	struct waker waker = { .time = span.from };

	if ((span.value & WAKER_KIND_MASK) == WAKER_INTERRUPT)
		waker.source = (source_id) who;
	else if ((span.value & WAKER_KIND_MASK) == WAKER_THREAD)
		waker.thread = threads_deref(&sleeps->sched->model->threads, who, span.from);
	if (waker.thread && (waker.thread == thread ||
			     !is_plausible_waker(sleeps, waker.thread, thread, span.from)))
		waker.thread = NULL;
	return waker;
}

int64_t sleeps_woken_by_idle(const struct thread *thread, int32_t cpu, int64_t time)
{
	struct span span;

	return series_entry_at(&thread->wakers, time, &span) &&
			       span.value == ((uint32_t) cpu << WAKER_KIND_BITS | WAKER_UNKNOWN)
		       ? span.from
		       : 0;
}

const struct thread *sleeps_parent(const struct sleeps *sleeps, const struct thread *thread)
{
	struct span span;

	if (!series_entry_at(&thread->wakers, thread->born, &span) ||
	    (span.value & WAKER_KIND_MASK) != WAKER_PARENT)
		return NULL;
	return threads_deref(&sleeps->sched->model->threads, span.value >> WAKER_KIND_BITS,
			     span.from);
}

const struct kernel_stack *sleeps_stack(const struct sleeps *sleeps, const struct thread *thread,
					int64_t from, int64_t to)
{
	struct span span;

	if (!thread->sleeps || !series_entry_at(&thread->sleeps->stacks, to, &span) ||
	    span.from < from)
		return NULL;
	return kernel_stacks_find(&sleeps->stacks, (kernel_stack_id) span.value, span.from);
}

/* Any CPU can wake a thread, and take it. */
bool sleeps_in_doubt(const struct sleeps *sleeps, int64_t since)
{
	return sleeps->sched->losses.kernel.until > since;
}

void sleeps_visit_blocks(const struct sleeps *sleeps, int64_t length,
			 void (*visit)(void *context, const struct block *block), void *context)
{
	const struct model *model = sleeps->sched->model;

	for (guint i = 0; i < sleeps->ended->len; i++) {
		const struct ended_wait *ended =
			&g_array_index(sleeps->ended, struct ended_wait, i);
		const struct thread *thread =
			threads_deref(&model->threads, ended->thread, ended->from);

		if (thread && ended->to - ended->from > length)
			visit(context, &(struct block){ thread, ended->from, ended->to, false });
	}
	for (const GList *link = sleeps->blocked.head; link; link = link->next) {
		const struct thread *thread = link->data;
		const int64_t since = thread->sleeps->blocked_at;

		if (model->now - since <= length)
			break;
		if (!sleeps_in_doubt(sleeps, since))
			visit(context, &(struct block){ thread, since, model->now, true });
	}
}
