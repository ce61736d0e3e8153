#include "providers/host.h"

#include <string.h>

/* A longer silence is not walked tick by tick. */
#define TICK_RUN_LIMIT 6000
/* How long all CPUs must be silent before the session daemon is suspected of a stop. */
#define STOP_SILENCE_NS (50 * NS_PER_MS)
#define END_TOLERANCE_NS (20 * NS_PER_MS)

/* Status comes before the running thread, since it checks a switch against the one before. */
static const struct provider *const providers[] = {
	&status_provider, &running_provider, &switches_provider,
	&vcpu_provider,	  &objects_provider, &callstack_provider,
};

struct host *host_new(const struct history_limits *limits, void (*on_tick)(void *context),
		      void *context)
{
	struct host *host = g_new0(struct host, 1);

	host->history.limits = *limits;
	host->on_tick = on_tick;
	host->context = context;
	host->threads.limit = THREAD_LIMIT;
	waits_init(&host->waits);
	callstacks_init(&host->callstacks);
	processes_init(&host->processes);
	return host;
}

void host_free(struct host *host)
{
	if (!host)
		return;
	thread_table_release(host);
	for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
		if (providers[i]->release)
			providers[i]->release(host);
	losses_release(host);
	for (int32_t id = 0; id < host->cpu_count; id++)
		g_free(host->cpus[id]);
	g_free(host->cpus);
	history_release(&host->history);
	g_free(host);
}

static struct cpu *add_cpu(struct host *host, int32_t id)
{
	if (id < 0 || id >= CPU_LIMIT)
		return NULL;
	if (id >= host->cpu_count)
		host->cpus = g_renew(struct cpu *, host->cpus, (size_t) id + 1);
	while (id >= host->cpu_count)
		host->cpus[host->cpu_count++] = NULL;
	host->cpus[id] = g_new0(struct cpu, 1);
	host->cpus[id]->id = id;
	host->cpus[id]->ends_at = INT64_MAX;
	return host->cpus[id];
}

static struct cpu *get_cpu(struct host *host, int32_t id)
{
	struct cpu *cpu = host_cpu(host, id);

	return cpu ? cpu : add_cpu(host, id);
}

static void lose(struct host *host, struct cpu *cpu, bool user_space, int64_t until)
{
	for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
		if (providers[i]->lose)
			providers[i]->lose(host, cpu, user_space);
	losses_record(host, cpu, user_space, host->now, until);
}

/*
 * A stopped session still sends beacons, which would stretch every open wait into a stall. What
 * gives it away is that the trace falls silent while the session daemon, which stops it, runs.
 */
static void notice_stop(struct host *host)
{
	const int64_t silence = host->next_tick - host->last_event;

	if (silence < STOP_SILENCE_NS || silence >= STOP_SILENCE_NS + TICK_NS)
		return;
	for (int32_t id = 0; id < host->cpu_count; id++) {
		const struct thread *thread =
			host->cpus[id] ? host->cpus[id]->running.thread : NULL;

		if (thread &&
		    (!strncmp(thread->comm.text, "lttng-sessiond", sizeof(struct comm)) ||
		     !strncmp(thread->comm.text, "Client manageme", sizeof(struct comm)))) {
			const int64_t now = host->now;

			host->now = host->losses.stopped_at = host->last_event;
			lose(host, NULL, false, host->now);
			lose(host, NULL, true, host->now);
			host->now = now;
			return;
		}
	}
}

/* A CPU whose stream has ended before the others loses every tick from then on. */
static void notice_ends(struct host *host)
{
	for (int32_t id = 0; id < host->cpu_count; id++) {
		struct cpu *cpu = host->cpus[id];

		if (cpu && cpu->ends_at < host->now)
			lose(host, cpu, false, host->now);
	}
}

static void tick(struct host *host)
{
	notice_stop(host);
	host->now = host->next_tick;
	host->next_tick += TICK_NS;
	notice_ends(host);
	if (host->used_events && losses_stopped(host))
		losses_record(host, NULL, false, host->now - TICK_NS, host->now);
	for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
		if (providers[i]->tick)
			providers[i]->tick(host);
	if (host->on_tick)
		host->on_tick(host->context);
	waits_forget_ended(&host->waits);
	callstacks_forget_ended(&host->callstacks);
	history_trim(&host->history, host->now);
	thread_table_forget_exited(host);
}

static int64_t first_tick_from(int64_t time)
{
	return MAX(1, (time + TICK_NS - 1) / TICK_NS) * TICK_NS;
}

static void tick_until(struct host *host, int64_t time)
{
	if (!host->next_tick)
		host->began = host->history.start = MAX(time, 1);
	for (int run = 0; host->next_tick && host->next_tick < time && run < TICK_RUN_LIMIT; run++)
		tick(host);
	host->next_tick = first_tick_from(time);
}

void host_skip_gap(struct host *host, int64_t resume, int64_t whole)
{
	if (!host->next_tick)
		return;
	lose(host, NULL, false, MAX(whole, host->now));
	lose(host, NULL, true, MAX(whole, host->now));
	host->now = MAX(resume, host->now);
	host->next_tick = MAX(host->next_tick, first_tick_from(host->now));
}

static bool is_tid(int32_t tid)
{
	return tid >= 0 && tid < TID_LIMIT;
}

/* Looks up what the event refers to. False if it is beyond the limits. */
static inline bool resolve(struct host *host, struct step *step, enum event_kind kind)
{
	const struct event *event = step->event;

	step->cpu = get_cpu(host, event->cpu);
	if (kind >= EVENT_CALL_ENTRY)
		return true;
	if (!step->cpu)
		return false;
	if (kind == EVENT_SWITCH) {
		if (!is_tid(event->sched_switch.prev_tid) || !is_tid(event->sched_switch.next_tid))
			return false;
		step->thread = thread_table_get(host, &host->threads, event->sched_switch.prev_tid);
		step->next = thread_table_get(host, &host->threads, event->sched_switch.next_tid);
		return true;
	}
	if (kind >= EVENT_KVM_ENTRY) {
		step->thread = step->cpu->running.thread;
		return true;
	}

	const int32_t tid = kind == EVENT_EXEC ? event->exec.tid : event->task.tid;

	if (!is_tid(tid))
		return false;
	step->thread = kind == EVENT_FREE ? thread_table_find(&host->threads, tid)
					  : thread_table_get(host, &host->threads, tid);
	return true;
}

/* `kind` is a constant wherever this is inlined, so that the handlers can be too. */
static inline __attribute__((always_inline)) void dispatch(struct host *host, struct step *step,
							   enum event_kind kind)
{
	host->last_event = host->now;
	host->used_events++;
	if (!resolve(host, step, kind)) {
		host->refused_events++;
		return;
	}
	if (step->cpu)
		step->cpu->switches.events++;
	if (!step->thread && kind != EVENT_SWITCH && kind < EVENT_CALL_ENTRY)
		return;
#pragma GCC unroll 16
	for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
		if (providers[i]->on[kind])
			providers[i]->on[kind](host, step);
}

static void apply_loss(struct host *host, const struct event *event)
{
	struct cpu *cpu = get_cpu(host, event->cpu);

	losses_count(&host->losses, event);
	lose(host, cpu, event->loss.user_space, MAX(event->loss.until, host->now));
	if (cpu && !event->loss.user_space)
		switches_expect_lost(host, cpu, event);
}

/* Whatever was woken towards the CPU before its stream began may have run there unseen. */
static void join_late(struct host *host, struct cpu *cpu)
{
	cpu->joined_at = host->now;
	losses_record(host, cpu, false, host->began, host->now);
	lose(host, cpu, false, host->now);
}

/* Streams are closed one after another, so their ends differ a little in any trace. */
static void apply_stream_mark(struct host *host, const struct event *event)
{
	struct cpu *cpu = get_cpu(host, event->cpu);

	if (cpu && event->kind == EVENT_STREAM_END)
		cpu->ends_at = MIN(cpu->ends_at, event->stream_end.until + END_TOLERANCE_NS);
	else if (cpu && !cpu->switches.events && host->used_events)
		join_late(host, cpu);
}

void host_apply(struct host *host, const struct event_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		struct step step = { .event = &batch->events[i], .batch = batch };
		const int64_t time = step.event->time;

		/* A stream begins when its channel is made, which may be long before tracing does.
		 */
		if (!host->next_tick && (step.event->kind == EVENT_STREAM_BEGIN ||
					 step.event->kind == EVENT_STREAM_END))
			continue;
		if (time > host->next_tick || !host->next_tick)
			tick_until(host, time);
		host->now = MAX(host->now, time);
		switch (step.event->kind) {
		case EVENT_TIME:
			break;
		case EVENT_LOSS:
			apply_loss(host, step.event);
			break;
		case EVENT_STREAM_BEGIN:
		case EVENT_STREAM_END:
			apply_stream_mark(host, step.event);
			break;
		case EVENT_SWITCH:
			dispatch(host, &step, EVENT_SWITCH);
			break;
		case EVENT_KVM_ENTRY:
			dispatch(host, &step, EVENT_KVM_ENTRY);
			break;
		case EVENT_KVM_EXIT:
			dispatch(host, &step, EVENT_KVM_EXIT);
			break;
		case EVENT_WAKEUP:
			dispatch(host, &step, EVENT_WAKEUP);
			break;
		default:
			dispatch(host, &step, step.event->kind);
		}
		if (host->threads.count > host->threads.limit)
			thread_table_evict(host);
	}
	host->trace_events += batch->trace_events;
}
