#include "providers/interrupts.h"

#include "providers/sched/loss.h"

static const event_set pairs[INTERRUPT_KIND_COUNT] = {
	[INTERRUPT_SOFTIRQ] = EVENT_BIT(EVENT_SOFTIRQ_ENTRY) | EVENT_BIT(EVENT_SOFTIRQ_EXIT),
	[INTERRUPT_IRQ] = EVENT_BIT(EVENT_IRQ_ENTRY) | EVENT_BIT(EVENT_IRQ_EXIT),
	[INTERRUPT_VECTOR] = EVENT_BIT(EVENT_VECTOR_ENTRY) | EVENT_BIT(EVENT_VECTOR_EXIT),
};

void interrupts_init(struct interrupts *interrupts, const struct vcpus *vcpus)
{
	*interrupts = (struct interrupts){ vcpus, vcpus->sched->model,
					   .cpus = g_ptr_array_new_with_free_func(g_free) };
	interrupt_sources_init(&interrupts->sources);
}

/* An entry is of no use without its exit. */
static bool traces(const struct interrupts *interrupts, enum interrupt_kind kind)
{
	return (interrupts->model->kinds & pairs[kind]) == pairs[kind];
}

bool interrupts_are_traced(const struct interrupts *interrupts)
{
	return traces(interrupts, INTERRUPT_SOFTIRQ) || traces(interrupts, INTERRUPT_IRQ) ||
	       traces(interrupts, INTERRUPT_VECTOR);
}

bool interrupts_are_complete(const struct interrupts *interrupts)
{
	return traces(interrupts, INTERRUPT_SOFTIRQ) && traces(interrupts, INTERRUPT_IRQ) &&
	       (traces(interrupts, INTERRUPT_VECTOR) || interrupts->timer_seen);
}

const struct series *interrupts_of(const struct interrupts *interrupts, int32_t cpu)
{
	static const struct series none;

	return (guint) cpu < interrupts->cpus->len
		       ? &((const struct cpu_interrupts *) interrupts->cpus->pdata[cpu])->innermost
		       : &none;
}

source_id interrupts_last_handler(const struct interrupts *interrupts, int32_t cpu, int32_t number)
{
	const struct cpu_interrupts *own =
		(guint) cpu < interrupts->cpus->len ? interrupts->cpus->pdata[cpu] : NULL;

	return own && own->last_handler.number == number ? own->last_handler.source : 0;
}

static struct cpu_interrupts *state_of(struct interrupts *interrupts, const struct cpu *cpu)
{
	while (interrupts->cpus->len <= (guint) cpu->id)
		g_ptr_array_add(interrupts->cpus, g_new0(struct cpu_interrupts, 1));
	return interrupts->cpus->pdata[cpu->id];
}

/* Charges the time since the last call to the thread that is under the innermost one. */
static void count(struct interrupts *interrupts, struct cpu_interrupts *own, const struct cpu *cpu)
{
	const int64_t ns = interrupts->model->now - own->counted_until;
	struct vcpu *vcpu = cpu->running.thread ? cpu->running.thread->vcpu : NULL;

	own->counted_until = interrupts->model->now;
	if (!own->depth || !vcpu)
		return;

	const source_id source = own->open[own->depth - 1].source;

	vcpu->interrupted.by_kind[source_at(&interrupts->sources, source)->kind] += ns;
	vcpu->interrupted.this_tick += ns;
	interrupts->ticks_to_run = TICKS_PER_S + 1;
}

static void set_depth(struct interrupts *interrupts, struct cpu_interrupts *own, uint32_t depth)
{
	interrupts->busy_cpus += (uint32_t) ((depth > 0) - (own->depth > 0));
	own->depth = depth;
	series_append(&interrupts->model->history, &own->innermost, interrupts->model->now,
		      depth ? own->open[depth - 1].source : 0);
}

/* How deep the one is that an event speaks of: its index, or else the CPU's depth. */
static uint32_t find_open(const struct interrupts *interrupts, const struct cpu_interrupts *own,
			  enum interrupt_kind kind, int32_t number)
{
	for (uint32_t i = own->depth; i-- > 0;)
		if (source_at(&interrupts->sources, own->open[i].source)->kind == kind &&
		    own->open[i].number == number)
			return i;
	return own->depth;
}

/* Softirqs do not nest in one another, so they are all one for matching. */
static int32_t number_of(enum interrupt_kind kind, const struct event *event)
{
	return kind == INTERRUPT_IRQ	  ? event->interrupt.number
	       : kind == INTERRUPT_VECTOR ? (int32_t) event->interrupt.vector
					  : 0;
}

/* Nothing interrupts itself, so one that is open already has ended unseen. */
static void enter(struct interrupts *interrupts, const struct resolved_event *in,
		  enum interrupt_kind kind, source_id source)
{
	if (!traces(interrupts, kind) || loss_log_covers(&in->cpu->losses, interrupts->model->now))
		return;

	struct cpu_interrupts *own = state_of(interrupts, in->cpu);
	const int32_t number = number_of(kind, in->event);
	const uint32_t level =
		MIN(find_open(interrupts, own, kind, number), INTERRUPT_DEPTH_LIMIT - 1);

	count(interrupts, own, in->cpu);
	own->open[level] = (struct open_interrupt){ source, number };
	if (kind == INTERRUPT_IRQ)
		own->last_handler = own->open[level];
	set_depth(interrupts, own, level + 1);
}

/* One whose entry was not seen is passed over. */
static void leave(struct interrupts *interrupts, const struct resolved_event *in,
		  enum interrupt_kind kind)
{
	struct cpu_interrupts *own = state_of(interrupts, in->cpu);
	const uint32_t level = find_open(interrupts, own, kind, number_of(kind, in->event));

	if (level == own->depth)
		return;
	count(interrupts, own, in->cpu);
	set_depth(interrupts, own, level);
}

static void on_irq_entry(void *self, const struct resolved_event *in)
{
	struct interrupts *interrupts = self;
	const source_id source = source_of_handler(
		&interrupts->sources, event_text_of(in->batch, in->event->interrupt.name),
		in->event->interrupt.number);

	interrupts->timer_seen |= source_at(&interrupts->sources, source)->purpose == PURPOSE_TIMER;
	enter(interrupts, in, INTERRUPT_IRQ, source);
}

static void on_vector_entry(void *self, const struct resolved_event *in)
{
	enter(self, in, INTERRUPT_VECTOR, source_of_vector(in->event->interrupt.vector));
}

static void on_softirq_entry(void *self, const struct resolved_event *in)
{
	enter(self, in, INTERRUPT_SOFTIRQ, source_of_softirq(in->event->interrupt.number));
}

static void on_irq_exit(void *self, const struct resolved_event *in)
{
	leave(self, in, INTERRUPT_IRQ);
}

static void on_vector_exit(void *self, const struct resolved_event *in)
{
	leave(self, in, INTERRUPT_VECTOR);
}

static void on_softirq_exit(void *self, const struct resolved_event *in)
{
	leave(self, in, INTERRUPT_SOFTIRQ);
}

static G_NO_INLINE void abandon(struct interrupts *interrupts, int32_t cpu)
{
	if (interrupts_current(interrupts, cpu))
		set_depth(interrupts, interrupts->cpus->pdata[cpu], 0);
}

/* A switch is in no interrupt. A real-time kernel preempts softirqs, and resumes them unseen. */
void interrupts_on_switch(struct interrupts *interrupts, const struct resolved_event *in)
{
	if (SELDOM(interrupts->busy_cpus))
		abandon(interrupts, in->cpu->id);
}

static void on_loss(void *self, const struct transition *change)
{
	struct interrupts *interrupts = self;

	if (change->user_space)
		return;
	if (change->cpu) {
		abandon(interrupts, change->cpu->id);
		return;
	}
	for (guint id = 0; id < interrupts->cpus->len; id++)
		abandon(interrupts, (int32_t) id);
	/* Time may jump across a loss of everything, and leave old ticks in the last second. */
	for (const GList *link = interrupts->vcpus->present.head; link && interrupts->ticks_to_run;
	     link = link->next) {
		struct vcpu_interrupts *load = &((struct vcpu *) link->data)->interrupted;

		memset(load->recent, 0, sizeof(load->recent));
		load->last_second = load->this_tick = 0;
	}
}

static void tick(void *self)
{
	struct interrupts *interrupts = self;
	const struct model *model = interrupts->model;

	for (guint id = 0; interrupts->busy_cpus && id < interrupts->cpus->len; id++)
		if (interrupts_current(interrupts, (int32_t) id))
			count(interrupts, interrupts->cpus->pdata[id], model->cpus[id]);
	if (!interrupts->ticks_to_run)
		return;
	interrupts->ticks_to_run--;
	for (const GList *link = interrupts->vcpus->present.head; link; link = link->next) {
		struct vcpu_interrupts *load = &((struct vcpu *) link->data)->interrupted;
		uint32_t *slot = &load->recent[model->now / TICK_NS % TICKS_PER_S];

		load->last_second -= *slot;
		*slot = (uint32_t) CLAMP(load->this_tick, 0, TICK_NS);
		load->last_second += *slot;
		load->this_tick = 0;
	}
}

static void release(void *self)
{
	struct interrupts *interrupts = self;

	for (guint id = 0; id < interrupts->cpus->len; id++)
		series_release(&interrupts->model->history,
			       &((struct cpu_interrupts *) interrupts->cpus->pdata[id])->innermost);
	g_ptr_array_unref(interrupts->cpus);
	interrupt_sources_release(&interrupts->sources);
}

const struct provider interrupts_provider = {
	.on_event = {
		[EVENT_IRQ_ENTRY] = on_irq_entry,
		[EVENT_IRQ_EXIT] = on_irq_exit,
		[EVENT_VECTOR_ENTRY] = on_vector_entry,
		[EVENT_VECTOR_EXIT] = on_vector_exit,
		[EVENT_SOFTIRQ_ENTRY] = on_softirq_entry,
		[EVENT_SOFTIRQ_EXIT] = on_softirq_exit,
	},
	.on_transition = { [TRANSITION_LOSS] = on_loss },
	.tick = tick,
	.release = release,
};
