/* The distinct kernel stacks that threads have gone to sleep with. */
#pragma once

#include "providers/event.h"

#include <glib.h>

#define KERNEL_STACK_LIMIT 8192
#define KERNEL_FRAME_LIMIT 64 /* the innermost are kept */

/* Never 0, which stands for none. It is reused once its stack has been forgotten. */
typedef uint16_t kernel_stack_id;

struct kernel_stack {
	kernel_stack_id id;
	int64_t born;
	GList use;
	size_t depth;
	uint64_t frames[]; /* return addresses, innermost first */
};

struct kernel_stacks {
	GPtrArray *by_id;
	GHashTable *set;
	GQueue uses;	  /* the latest first */
	uint64_t evicted; /* at the limit */
};

void kernel_stacks_init(struct kernel_stacks *stacks);
void kernel_stacks_release(struct kernel_stacks *stacks);

/* `frames` are as in an event. Those of user space are left out; returns 0 if that is all. */
kernel_stack_id kernel_stacks_add(struct kernel_stacks *stacks, const char *frames, size_t size,
				  int64_t now);
/* The stack that `id` stood for at `time`, or NULL if it has been forgotten. */
const struct kernel_stack *kernel_stacks_find(const struct kernel_stacks *stacks,
					      kernel_stack_id id, int64_t time);
