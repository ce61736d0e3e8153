#include "providers/host.h"

#include "providers/explain/busy.h"
#include "providers/explain/indexing.h"
#include "providers/explain/steal.h"
#include "providers/explain/workload.h"
#include "providers/sched/gaps.h"
#include "providers/sched/machine.h"
#include "providers/sched/routine.h"

/* A longer silence is not walked tick by tick. The more a tick visits, the shorter that is. */
#define TICK_RUN_LIMIT 6000
#define TICK_RUN_LEAST 50
#define TICK_RUN_VISITS 200000

static const struct subscription {
	const struct provider *provider;
	size_t offset; /* of its state in struct host */
} subscriptions[] = {
	{ &facts_provider, offsetof(struct host, facts) },
	{ &quota_provider, offsetof(struct host, quotas) },
	{ &switches_provider, offsetof(struct host, switches) },
	{ &vcpu_provider, offsetof(struct host, vcpus) },
	{ &indexing_provider, offsetof(struct host, model) },
	{ &steal_provider, offsetof(struct host, vcpus) },
	{ &busy_provider, offsetof(struct host, sched) },
	{ &workload_provider, offsetof(struct host, sched) },
	{ &interrupts_provider, offsetof(struct host, interrupts) },
	{ &sleeps_provider, offsetof(struct host, sleeps) },
	{ &objects_provider, offsetof(struct host, processes) },
	{ &callstack_provider, offsetof(struct host, callstacks) },
};

/* Calls one member of each provider that has it. Unrolled, the calls are direct ones. */
#define CALL_PROVIDERS(member, ...)                                                                \
	_Pragma("GCC unroll 16") for (size_t i = 0; i < G_N_ELEMENTS(subscriptions);               \
				      i++) if (subscriptions[i].provider->member) subscriptions[i] \
		.provider->member(__VA_ARGS__)
#define SELF(host) ((char *) (host) + subscriptions[i].offset)

static void on_transition(void *host, const struct transition *change)
{
	/* Nearly all are of this kind, and with a constant the calls are direct. */
	if (change->kind == TRANSITION_STATE) {
		CALL_PROVIDERS(on_transition[TRANSITION_STATE], SELF(host), change);
	} else {
		CALL_PROVIDERS(on_transition[change->kind], SELF(host), change);
	}
}

struct host *host_new(const struct history_limits *limits, void (*on_tick)(void *context),
		      void *context)
{
	struct host *host = g_new(struct host, 1);

	*host = (struct host){
		.sched = { .model = &host->model, .subscriber = on_transition, .context = host },
		.on_tick = on_tick,
		.context = context,
	};
	model_init(&host->model, limits);
	sched_init(&host->sched);
	facts_init(&host->facts, &host->model);
	quotas_init(&host->quotas, &host->sched);
	switches_init(&host->switches, &host->model);
	vcpus_init(&host->vcpus, &host->sched);
	interrupts_init(&host->interrupts, &host->vcpus);
	sleeps_init(&host->sleeps, &host->interrupts);
	processes_init(&host->processes, &host->model);
	callstacks_init(&host->callstacks, &host->sched, &host->processes);
	return host;
}

void host_free(struct host *host)
{
	if (!host)
		return;
	/* First, so that no series has to tell its blocks that it is gone. */
	history_release(&host->model.history);
	CALL_PROVIDERS(release, SELF(host));
	sched_release(&host->sched);
	model_release(&host->model);
	g_free(host);
}

static void tick(struct host *host)
{
	struct model *model = &host->model;

	gaps_reach_tick(&host->sched);
	CALL_PROVIDERS(tick, SELF(host));
	if (host->on_tick)
		host->on_tick(host->context);
	history_trim(&model->history, model->now,
		     MIN(model->now, waits_unconfirmed_since(&host->sched)) -
			     MAX(model->interest.look_back,
				 host->quotas.all->len ? QUOTA_HISTORY_NS : 0));
	CALL_PROVIDERS(end_tick, SELF(host));
	sched_end_tick(&host->sched);
}

static int64_t first_tick_from(int64_t time)
{
	return MAX(1, (time + TICK_NS - 1) / TICK_NS) * TICK_NS;
}

static G_NO_INLINE void tick_until(struct host *host, int64_t time)
{
	struct model *model = &host->model;

	sched_drop_past_waiters(&host->sched);

	const uint32_t visits = 1 + (uint32_t) model->cpu_count + host->sched.waits.listed->len +
				host->sleeps.blocked.length;
	const uint32_t limit = CLAMP(TICK_RUN_VISITS / visits, TICK_RUN_LEAST, TICK_RUN_LIMIT);

	if (!model->next_tick)
		model->began = model->history.start = MAX(time, 1);
	for (uint32_t run = 0; model->next_tick && model->next_tick < time && run < limit; run++)
		tick(host);
	model->next_tick = first_tick_from(time);
}

int64_t host_oldest_delay(const struct host *host)
{
	const GList *longest = host->sleeps.blocked.head;
	const GPtrArray *listed = host->sched.waits.listed;
	int64_t since =
		longest ? ((const struct thread *) longest->data)->sleeps->blocked_at : INT64_MAX;

	for (guint i = 0; i < listed->len; i++) {
		const struct thread *thread = listed->pdata[i];

		if (state_is_waiting(thread->state))
			since = MIN(since, thread->since);
	}
	return since;
}

void host_skip_gap(struct host *host, int64_t resume, int64_t whole)
{
	struct model *model = &host->model;

	if (!model->next_tick)
		return;
	gaps_lose_all(&host->sched, MAX(whole, model->now));
	model->now = MAX(resume, model->now);
	model->next_tick = MAX(model->next_tick, first_tick_from(model->now));
}

static inline struct cpu *get_cpu(struct model *model, int32_t id)
{
	struct cpu *cpu = model_cpu(model, id);

	return cpu ? cpu : model_add_cpu(model, id);
}

/* Finds or adds a thread, which is NULL for the idle task. False if there can be none such. */
static inline bool get_thread(struct model *model, int32_t tid, int64_t seen,
			      struct thread **thread)
{
	if (tid < 0 || tid >= TID_LIMIT)
		return false;
	*thread = threads_find(&model->threads, tid);
	if (!*thread && tid)
		*thread = threads_add(&model->threads, tid, seen);
	return true;
}

/* Looks up the threads that an event refers to. False if it is beyond the limits. */
static inline bool resolve(struct model *model, struct resolved_event *in,
			   const struct event_traits *traits)
{
	const struct event *event = in->event;

	if (!in->cpu && traits->domain != DOMAIN_HOST)
		return traits->subject == ABOUT_ORIGIN;
	switch (traits->subject) {
	case ABOUT_SWITCH:
		return get_thread(model, event->sched_switch.prev_tid, model->now, &in->thread) &&
		       get_thread(model, event->sched_switch.next_tid, model->now, &in->next);
	case ABOUT_TASK:
		return get_thread(model, event->task.tid, model->now - event->task.waking_lead,
				  &in->thread);
	case ABOUT_EXEC:
		return get_thread(model, event->exec.tid, model->now, &in->thread);
	case ABOUT_PAST_TASK:
		in->thread = threads_find(&model->threads, event->task.tid);
		return event->task.tid >= 0 && event->task.tid < TID_LIMIT;
	case ABOUT_RUNNING:
		in->thread = in->cpu ? in->cpu->running.thread : NULL;
		return true;
	default:
		return true;
	}
}

/*
 * Calls through the table are resolved too late to be inlined. So the providers that listen to the
 * commonest kinds are called by name. Where `kind` is a constant, the rest falls away.
 */
static inline __attribute__((always_inline)) void
tell_providers(struct host *host, const struct resolved_event *in, enum event_kind kind)
{
	if (kind == EVENT_SWITCH) {
		interrupts_on_switch(&host->interrupts, in);
		sleeps_on_switch(&host->sleeps, in);
	} else if (kind == EVENT_WAKING) {
		sleeps_on_waking(&host->sleeps, &host->model, in);
	} else if (kind == EVENT_WAKEUP) {
		sleeps_on_wakeup(&host->sleeps, &host->model, in);
	} else if (kind == EVENT_KVM_ENTRY) {
		vcpus_on_kvm_entry(&host->vcpus, in);
	} else if (kind == EVENT_KVM_EXIT) {
		vcpus_on_kvm_exit(&host->vcpus, in);
	}
	CALL_PROVIDERS(on_event[kind], SELF(host), in);
}

static void dispatch(struct host *host, struct resolved_event *in)
{
	struct model *model = &host->model;
	const enum event_kind kind = in->event->kind;
	const enum event_subject subject = event_traits[kind].subject;

	in->cpu = get_cpu(model, in->event->cpu);
	if (event_traits[kind].domain == DOMAIN_NONE) {
		gaps_take_mark(&host->sched, in->cpu, in->event);
	} else {
		if (event_traits[kind].domain != DOMAIN_HOST)
			host->sched.last_event = model->now;
		model->used_events++;
		if (!resolve(model, in, &event_traits[kind])) {
			model->refused_events++;
			return;
		}
		if (in->cpu)
			in->cpu->events++;
		/* Only a switch says anything of the idle task. */
		if (!in->thread && subject != ABOUT_SWITCH && subject != ABOUT_ORIGIN &&
		    subject != ABOUT_NOBODY)
			return;
		if (sched_handlers[kind])
			sched_handlers[kind](&host->sched, in);
	}
	tell_providers(host, in, kind);
}

/* A stream begins when its channel is made, and a trace's first events may be of no use. */
static bool starts_analysis(struct model *model, const struct event *event)
{
	if (event->kind == EVENT_SKIPPED && !model->opened)
		model->opened = event->time;
	return event->kind != EVENT_SKIPPED && event->kind != EVENT_STREAM_BEGIN &&
	       event->kind != EVENT_STREAM_END;
}

static void apply_folded_waking(struct host *host, const struct event_batch *batch,
				struct event event)
{
	event.kind = EVENT_WAKING;
	dispatch(host, &(struct resolved_event){ .event = &event, .batch = batch });
}

static void apply_any(struct host *host, const struct event_batch *batch, const struct event *event)
{
	if (event->kind == EVENT_WAKEUP && event->task.waking_lead)
		apply_folded_waking(host, batch, *event);
	if (event->kind != EVENT_TIME && event->kind != EVENT_SKIPPED)
		dispatch(host, &(struct resolved_event){ .event = event, .batch = batch });
	if (host->model.threads.count > host->model.threads.limit)
		sched_evict_threads(&host->sched);
}

/* Where `kind` is a constant, only its own code is left. */
static inline __attribute__((always_inline)) bool apply_routine(struct host *host,
								const struct event_batch *batch,
								const struct event *event,
								enum event_kind kind)
{
	struct resolved_event in = { event, batch, .cpu = model_cpu(&host->model, event->cpu) };

	if (SELDOM(!in.cpu) || SELDOM(!routine_take(&host->sched, &host->model, &in, kind)))
		return false;
	if (kind == EVENT_WAKEUP && event->task.waking_lead) {
		host->model.used_events++;
		in.cpu->events++;
		tell_providers(host, &in, EVENT_WAKING);
	}
	in.cpu->events++;
	tell_providers(host, &in, kind);
	return true;
}

/* Nearly every event is of a few kinds, and no surprise. False, with nothing done, if not. */
static inline bool apply_if_routine(struct host *host, const struct event_batch *batch,
				    const struct event *event)
{
	if (event->kind == EVENT_SWITCH)
		return apply_routine(host, batch, event, EVENT_SWITCH);
	if (event->kind == EVENT_WAKEUP)
		return apply_routine(host, batch, event, EVENT_WAKEUP);
	if (event->kind == EVENT_WAKING)
		return apply_routine(host, batch, event, EVENT_WAKING);
	if (event->kind == EVENT_KVM_ENTRY)
		return apply_routine(host, batch, event, EVENT_KVM_ENTRY);
	return event->kind == EVENT_KVM_EXIT && apply_routine(host, batch, event, EVENT_KVM_EXIT);
}

/*
 * Applies events for as long as they are routine, in order and within the tick. Returns the first
 * that is not. All that it calls is inlined, but for what is rare and says G_NO_INLINE.
 */
static G_NO_INLINE __attribute__((flatten)) const struct event *
apply_routines(struct host *host, const struct event_batch *batch, const struct event *first)
{
	struct model *model = &host->model;
	const struct event *event = first, *end = batch->events + batch->count;

	for (; event < end; event++) {
		if (SELDOM(event->time > model->next_tick) || SELDOM(event->time < model->now))
			break;
		model->now = event->time;
		if (SELDOM(!apply_if_routine(host, batch, event)))
			break;
	}
	if (event > first)
		host->sched.last_event = event[-1].time;
	model->used_events += (size_t) (event - first);
	return event;
}

void host_apply(struct host *host, const struct event_batch *batch)
{
	struct model *model = &host->model;
	const struct event *event = batch->events, *end = event + batch->count;

	while (!model->next_tick && event < end && !starts_analysis(model, event))
		event++;
	if (!model->next_tick && event < end)
		tick_until(host, event->time);
	while ((event = apply_routines(host, batch, event)) < end) {
		if (event->time > model->next_tick)
			tick_until(host, event->time);
		model->now = MAX(model->now, event->time);
		apply_any(host, batch, event++);
	}
	model->trace_events += batch->trace_events;
}
