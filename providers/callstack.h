/* Each traced thread's call stack, from function entries and exits. */
#pragma once

#include "providers/objects.h"

#define STACK_LIMIT 8192
#define STACK_DEPTH_LIMIT 256
#define FUNCTION_NAME_LIMIT 16384 /* distinct names in users' own events */
#define FUNCTION_NAME_SIZE 256
#define ENDED_CALL_LIMIT 4096  /* per tick */
#define LEFT_FUNCTION_LIMIT 16 /* per stack */

struct frame {
	uint64_t function; /* an address or, if `named`, a key for callstacks_name() */
	bool named;
	int64_t entered;
};

/* One depth of a stack. Each has its own series, so an outer frame outlasts the window. */
struct stack_level {
	struct frame frame;
	struct series calls;
	uint64_t site;		      /* where the frame returns to; 0 if that is not traced */
	uint64_t callee, callee_site; /* the last call entered above it; 0 if there is none */
};

struct callstack {
	struct event_origin origin;  /* its identity */
	struct event_origin process; /* the same, with the kernel's pid if it has no vpid */
	struct thread *thread;	     /* the kernel's view of it, whose tid differs in a container */
	int votes;		     /* for `thread` */
	uint32_t depth;		     /* may exceed the limit: deeper frames are only counted */
	GPtrArray *levels;
	bool fast;
	bool incomplete; /* outer frames may be missing */
	int64_t changed_at;
	int64_t abandoned_at; /* when its frames last ended without returning */
	uint32_t abandoned_depth;
	bool shared; /* by threads of different PID namespaces, so that it means nothing */
	/* With no pid_ns: the code of a program that another seems to have replaced. */
	struct {
		uint64_t base, size;
		int64_t ran_at;
	} predecessor;
	uint64_t left[LEFT_FUNCTION_LIMIT]; /* a ring of the functions that a jump has left */
	uint32_t left_count;
	GList link;
};

struct ended_call {
	struct event_origin origin;
	uint32_t level;
	struct frame frame;
	int64_t returned;
};

struct callstacks {
	struct sched *sched;
	struct model *model;
	struct processes *processes;
	GHashTable *by_origin;
	GQueue by_change; /* least recently changed first, to within a tick */
	GHashTable *name_keys;
	GPtrArray *names;
	GArray *ended; /* the long calls that returned in this tick */
	uint64_t unmatched, unattributed, too_deep, unjudged, evicted; /* events and stacks */
	uint64_t confused; /* events of stacks that are `shared` */
};

extern const struct provider callstack_provider;

void callstacks_init(struct callstacks *stacks, struct sched *sched, struct processes *processes);

struct callstack *callstacks_find(const struct callstacks *stacks,
				  const struct event_origin *origin);

/* By the kernel's tid at that time, or else by the one that the thread itself sees. NULL if there
 * is none. */
const struct callstack *callstacks_find_tid(const struct callstacks *stacks, int32_t tid,
					    int64_t time);

/* The frame that is open now at that level, or NULL. */
const struct frame *callstack_frame(const struct callstack *stack, uint32_t level);

static inline const struct stack_level *callstack_level(const struct callstack *stack,
							uint32_t level)
{
	return stack->levels->pdata[level];
}

/* Whether a call of that function was lately left by a jump, such as longjmp(), with no exit. */
bool callstack_has_left(const struct callstack *stack, const struct frame *frame);

/* Fills `frames`, outermost first, with the stack at `time`, and returns its depth. */
size_t callstack_at(const struct callstack *stack, int64_t time,
		    struct frame frames[STACK_DEPTH_LIMIT]);

/* Decodes a span of `calls`; `entered` is the span's start. False if no call is open in it. */
bool frame_of(const struct span *span, struct frame *frame);

/* The name of a `named` frame, or NULL if it came after FUNCTION_NAME_LIMIT others. */
const char *callstacks_name(const struct callstacks *stacks, const struct frame *frame);
