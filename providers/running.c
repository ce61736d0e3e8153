#include "providers/host.h"

#include <stdio.h>

#define KNOWN 1U
#define SWITCHED 2U
#define FLAG_BITS 2

static inline void hand_over(struct host *host, struct cpu_running *running, struct thread *thread,
			     uint32_t flags)
{
	running->known = flags & KNOWN;
	running->thread = running->known ? thread : NULL;
	running->since = host->now;
	series_append(&host->history, &running->tenures, host->now,
		      (uint32_t) (thread ? thread->tid : 0) << FLAG_BITS | flags);
}

/* While events are being lost, the switch after this one may be among them. */
static void on_switch(struct host *host, const struct step *step)
{
	struct cpu *cpu = step->cpu;

	cpu->ends_at = INT64_MAX; /* if a stream has ended, it was another channel's */
	cpu->running.last_tid = step->event->sched_switch.next_tid;
	hand_over(host, &cpu->running, step->next,
		  loss_log_covers(&cpu->losses, host->now) ? SWITCHED : SWITCHED | KNOWN);
}

void running_replace(struct host *host, struct cpu *cpu, struct thread *thread)
{
	cpu->running.last_tid = thread->tid;
	hand_over(host, &cpu->running, thread, KNOWN);
}

void running_disbelieve(struct host *host, struct cpu *cpu)
{
	struct cpu_running *running = &cpu->running;

	if (!running->known)
		return;
	running->known = false;
	running->thread = NULL;
	/* A second entry at the same time overrides the first, and leaves its switch counted. */
	series_append(&host->history, &running->tenures, running->since, 0);
}

static void lose(struct host *host, struct cpu *cpu, bool user_space)
{
	for (int32_t id = 0; !user_space && id < host->cpu_count; id++) {
		struct cpu *each = host->cpus[id];

		if (each && each->running.known && (!cpu || each == cpu))
			hand_over(host, &each->running, NULL, 0);
	}
}

static void release(struct host *host)
{
	for (int32_t id = 0; id < host->cpu_count; id++)
		if (host->cpus[id])
			series_release(&host->history, &host->cpus[id]->running.tenures);
}

const struct provider running_provider = {
	.on = { [EVENT_SWITCH] = on_switch },
	.lose = lose,
	.release = release,
};

struct tenure tenure_of(const struct span *span)
{
	return (struct tenure){ (int32_t) (span->value >> FLAG_BITS), span->value & KNOWN,
				span->value & SWITCHED };
}

struct tenure running_at(const struct cpu *cpu, int64_t time)
{
	struct span span = { 0 };

	series_at(&cpu->running.tenures, time, &span);
	return tenure_of(&span);
}

struct comm running_comm(const struct host *host, int32_t cpu, int32_t tid, int64_t time)
{
	const struct thread *thread = thread_table_find(&host->threads, tid);
	struct comm comm = { 0 };

	if (tid == 0)
		snprintf(comm.text, sizeof(comm.text), "swapper/%u", (uint16_t) cpu);
	return thread ? thread_comm_at(thread, time) : comm;
}
