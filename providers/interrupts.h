/*
 * Hard interrupts, vectors and softirqs on each CPU. They nest, and each instant counts once, for
 * the innermost. While a CPU loses events it is taken to be in none: its thread is unknown then.
 */
#pragma once

#include "providers/vcpu.h"

#define INTERRUPT_DEPTH_LIMIT 8

struct cpu_interrupts {
	struct open_interrupt {
		source_id source;
		int32_t number; /* of an IRQ, whose exit has no name */
	} open[INTERRUPT_DEPTH_LIMIT];
	struct open_interrupt last_handler; /* the latest to have been entered */
	uint32_t depth;
	int64_t counted_until;	 /* if any is open */
	struct series innermost; /* a source_id, or 0 */
};

struct interrupts {
	const struct vcpus *vcpus;
	struct model *model;
	struct interrupt_sources sources;
	GPtrArray *cpus;       /* struct cpu_interrupts, by id */
	uint32_t busy_cpus;    /* those that are in one */
	uint32_t ticks_to_run; /* until no vCPU has any in its last second */
	bool timer_seen;       /* a hard interrupt that drives timers */
};

extern const struct provider interrupts_provider;

void interrupts_init(struct interrupts *interrupts, const struct vcpus *vcpus);
/* The commonest kind, which host.c passes on by name. */
void interrupts_on_switch(struct interrupts *interrupts, const struct resolved_event *in);

/* Whether any kind is traced. */
bool interrupts_are_traced(const struct interrupts *interrupts);
/* Whether enough kinds are that whatever happens outside them is the running thread's doing. */
bool interrupts_are_complete(const struct interrupts *interrupts);

/* The CPU's history, which is empty if it has had no interrupt. */
const struct series *interrupts_of(const struct interrupts *interrupts, int32_t cpu);

/* The handler that the CPU ran last, if that was of this IRQ; otherwise 0. */
source_id interrupts_last_handler(const struct interrupts *interrupts, int32_t cpu, int32_t number);

/* The innermost one that the CPU is in now, or 0. */
static inline source_id interrupts_current(const struct interrupts *interrupts, int32_t cpu)
{
	if (!interrupts->busy_cpus || (guint) cpu >= interrupts->cpus->len)
		return 0;

	const struct cpu_interrupts *own = interrupts->cpus->pdata[cpu];

	return own->depth ? own->open[own->depth - 1].source : 0;
}
