/* What a state provider offers. host.c lists them all, and calls them in that order. */
#ifndef PROVIDERS_PROVIDER_H
#define PROVIDERS_PROVIDER_H

#include "providers/history.h"

#define TICK_NS (100 * NS_PER_MS)
#define TICKS_PER_S 10

struct cpu;
struct host;
struct thread;

/* One event, with what it refers to looked up once for all providers. */
struct step {
	const struct event *event;
	const struct event_batch *batch;
	struct cpu *cpu;       /* NULL only for a user-space event that names none */
	struct thread *thread; /* its subject, or a switch's `prev`; NULL for the idle task */
	struct thread *next;   /* a switch's `next`; likewise */
};

/* Every member is optional. */
struct provider {
	void (*on[EVENT_KIND_COUNT])(struct host *host, const struct step *step);
	void (*tick)(struct host *host);
	/* From now on, events of that domain may be missing on `cpu`, or on every CPU if NULL. */
	void (*lose)(struct host *host, struct cpu *cpu, bool user_space);
	void (*release)(struct host *host);
};

extern const struct provider status_provider, running_provider, switches_provider, vcpu_provider,
	callstack_provider, objects_provider;

#endif
