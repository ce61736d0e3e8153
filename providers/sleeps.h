/* Threads' sleeps: where in the kernel each began, who ended it, and which are uninterruptible. */
#pragma once

#include "providers/interrupts.h"
#include "providers/model/kernel_stack.h"

/* Ended blocks kept per tick for threads that are not vCPUs. */
#define ENDED_BLOCK_LIMIT 4096

/* A thread's own, once it has had a stack or an uninterruptible sleep. */
struct thread_sleeps {
	struct series stacks; /* a kernel_stack_id, just after the switch that it is of */
	int64_t blocked_at;
	GList block_link; /* in sleeps.blocked if `data` is set */
};

struct sleeps {
	const struct sched *sched;
	const struct interrupts *interrupts;
	struct kernel_stacks stacks;
	GQueue blocked;	   /* the threads in uninterruptible sleep, longest first */
	GArray *ended;	   /* struct ended_wait: the long ones of those that ended in this tick */
	uint64_t unjudged; /* those beyond the limit */
};

/* Who ended a sleep: a thread or an interrupt. Neither is set if that is not known. */
struct waker {
	const struct thread *thread;
	source_id source;
	int64_t time;
};

/* One uninterruptible sleep. */
struct block {
	const struct thread *thread;
	int64_t from, to;
	bool open; /* it goes on */
};

extern const struct provider sleeps_provider;

void sleeps_init(struct sleeps *sleeps, const struct interrupts *interrupts);
/* The commonest kinds, which host.c passes on by name. It has the model at hand. */
void sleeps_on_switch(struct sleeps *sleeps, const struct resolved_event *in);
void sleeps_on_waking(const struct sleeps *sleeps, struct model *model,
		      const struct resolved_event *in);
void sleeps_on_wakeup(const struct sleeps *sleeps, struct model *model,
		      const struct resolved_event *in);

/* The waker of the thread's sleep from `from` to `to`, which have to be its very ends. */
struct waker sleeps_waker(const struct sleeps *sleeps, const struct thread *thread, int64_t from,
			  int64_t to);
/* When the thread was last woken by `time`, if that CPU did it while it was idle; otherwise 0. */
int64_t sleeps_woken_by_idle(const struct thread *thread, int32_t cpu, int64_t time);
/* The thread that forked this one, or NULL if that was not seen. */
const struct thread *sleeps_parent(const struct sleeps *sleeps, const struct thread *thread);
/* The stack of the sleep from `from` to `to`, likewise; or NULL. */
const struct kernel_stack *sleeps_stack(const struct sleeps *sleeps, const struct thread *thread,
					int64_t from, int64_t to);

/* Whether a sleep that began then may have ended in events that were lost. */
bool sleeps_in_doubt(const struct sleeps *sleeps, int64_t since);
/* Calls `visit` for each block that is certain and longer than `length`: ended, then open. */
void sleeps_visit_blocks(const struct sleeps *sleeps, int64_t length,
			 void (*visit)(void *context, const struct block *block), void *context);
