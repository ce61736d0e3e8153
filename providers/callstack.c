#include "providers/host.h"

#define VOTE_LIMIT 8

enum level_value {
	LEVEL_EMPTY,
	LEVEL_ADDRESS,
	LEVEL_NAME,
};

static guint hash_origin(gconstpointer key)
{
	const struct event_origin *origin = key;

	return (guint) origin->tid * 31 + origin->pid_namespace;
}

static gboolean same_origin(gconstpointer a, gconstpointer b)
{
	return !memcmp(a, b, sizeof(struct event_origin));
}

void callstacks_init(struct callstacks *stacks)
{
	stacks->by_origin = g_hash_table_new(hash_origin, same_origin);
	stacks->name_keys = g_hash_table_new(g_str_hash, g_str_equal);
	stacks->names = g_ptr_array_new_with_free_func(g_free);
	stacks->ended = g_array_new(FALSE, FALSE, sizeof(struct ended_call));
	stacks->long_call = INT64_MAX;
}

void callstacks_forget_ended(struct callstacks *stacks)
{
	g_array_set_size(stacks->ended, 0);
}

void callstack_detach(struct thread *thread)
{
	if (thread && thread->stack) {
		thread->stack->thread = NULL;
		thread->stack = NULL;
	}
}

static struct stack_level *level_at(const struct callstack *stack, uint32_t level)
{
	return stack->levels->pdata[level];
}

static void destroy(struct host *host, struct callstack *stack)
{
	callstack_detach(stack->thread);
	g_hash_table_remove(host->callstacks.by_origin, &stack->origin);
	g_queue_unlink(&host->callstacks.by_change, &stack->link);
	for (uint32_t level = 0; level < stack->levels->len; level++)
		series_release(&host->history, &level_at(stack, level)->calls);
	g_ptr_array_unref(stack->levels);
	g_free(stack);
}

struct callstack *callstacks_find(const struct callstacks *stacks,
				  const struct event_origin *origin)
{
	return g_hash_table_lookup(stacks->by_origin, origin);
}

/* An empty stack, which is most likely an exited thread's, goes before one that is parked. */
static void make_room(struct host *host)
{
	struct callstacks *stacks = &host->callstacks;
	GList *link = stacks->by_change.head;

	while (link && ((struct callstack *) link->data)->depth)
		link = link->next;
	stacks->evicted += !link;
	destroy(host, link ? link->data : g_queue_peek_head(&stacks->by_change));
}

static struct callstack *add_stack(struct host *host, const struct event_origin *origin)
{
	struct callstacks *stacks = &host->callstacks;
	struct callstack *stack = g_new0(struct callstack, 1);

	if (stacks->by_change.length == STACK_LIMIT)
		make_room(host);
	stack->origin = *origin;
	stack->levels = g_ptr_array_new_with_free_func(g_free);
	stack->link.data = stack;
	g_hash_table_insert(stacks->by_origin, &stack->origin, stack);
	g_queue_push_tail_link(&stacks->by_change, &stack->link);
	return stack;
}

static void record(struct host *host, struct stack_level *level, enum level_value value)
{
	*series_append_with(&host->history, &level->calls, host->now, value, 1) =
		level->frame.function;
}

static void unwind(struct host *host, struct callstack *stack, uint32_t depth)
{
	for (uint32_t level = depth; level < MIN(stack->depth, STACK_DEPTH_LIMIT); level++)
		record(host, level_at(stack, level), LEVEL_EMPTY);
	stack->depth = depth;
}

static void abandon(struct host *host, struct callstack *stack)
{
	if (!stack->depth)
		return;
	stack->abandoned_at = host->now;
	stack->abandoned_depth = stack->depth;
	unwind(host, stack, 0);
}

/* Any thread may have run on the CPU that lost events. A verbose stack mends at its next exits. */
static void lose(struct host *host, struct cpu *cpu, bool user_space)
{
	(void) cpu;
	for (GList *link = host->callstacks.by_change.head; link && user_space; link = link->next) {
		struct callstack *stack = link->data;

		stack->incomplete = true;
		if (stack->fast)
			abandon(host, stack);
	}
}

/* The two domains' clocks differ a little, so one event beside a switch may name the wrong one. */
static void vote(struct callstack *stack, struct thread *running)
{
	if (running == stack->thread) {
		stack->votes = MIN(stack->votes + 1, VOTE_LIMIT);
	} else if (!stack->thread || --stack->votes <= 0) {
		if (running->stack && running->stack->votes == VOTE_LIMIT)
			return;
		callstack_detach(stack->thread);
		callstack_detach(running);
		stack->thread = running;
		running->stack = stack;
		stack->votes = running->tid == stack->origin.tid ? VOTE_LIMIT : 1;
	}
}

/* The stack that the event changes, or NULL if that cannot be told. */
static struct callstack *stack_for(struct host *host, const struct step *step)
{
	struct callstacks *stacks = &host->callstacks;
	const struct event_origin origin = origin_of(step, step->event->call.origin);

	if (origin.tid == ID_UNKNOWN) {
		/* It is as good as lost to the thread that it belongs to. */
		if (stacks->by_change.length &&
		    !loss_log_covers(&host->losses.user_space, host->now)) {
			lose(host, NULL, true);
			losses_record(host, NULL, true, host->now, host->next_tick);
		}
		stacks->unattributed++;
		return NULL;
	}

	struct thread *running = step->cpu ? step->cpu->running.thread : NULL;
	/* The process of a thread may become known only later, and must not split its stack. */
	struct event_origin key = origin;

	key.pid = step->event->call.origin.pid;

	struct callstack *stack = callstacks_find(stacks, &key);

	if (!stack)
		stack = add_stack(host, &key);
	if (origin.pid != ID_UNKNOWN || !stack->changed_at)
		stack->process = origin;
	if (running)
		vote(stack, running);
	if (stack->changed_at <= host->next_tick - TICK_NS) {
		g_queue_unlink(&stacks->by_change, &stack->link);
		g_queue_push_tail_link(&stacks->by_change, &stack->link);
		processes_touch(&host->processes, &stack->process);
	}
	stack->changed_at = host->now;
	return stack;
}

/* Key 0 stands for every name beyond the limit. */
static uint64_t intern(struct callstacks *stacks, const char *text)
{
	char name[FUNCTION_NAME_SIZE];

	g_strlcpy(name, text, sizeof(name));

	const size_t key = GPOINTER_TO_SIZE(g_hash_table_lookup(stacks->name_keys, name));

	if (key || stacks->names->len == FUNCTION_NAME_LIMIT)
		return key;

	char *copy = g_strdup(name);

	g_ptr_array_add(stacks->names, copy);
	g_hash_table_insert(stacks->name_keys, copy, GSIZE_TO_POINTER(stacks->names->len));
	return stacks->names->len;
}

static struct frame frame_for(struct host *host, const struct step *step)
{
	const struct event_text name = step->event->call.name;

	if (!name.length)
		return (struct frame){ step->event->call.address, false, host->now };
	return (struct frame){ intern(&host->callstacks, event_text_of(step->batch, name)), true,
			       host->now };
}

void callstack_abandon(struct host *host, struct thread *thread)
{
	if (!thread->stack)
		return;
	abandon(host, thread->stack);
	thread->stack->votes = 0;
}

/* A fast exit names nothing, so it only makes sense if no event before it was lost. */
static bool is_blind(const struct host *host, const struct callstack *stack)
{
	return stack->fast && loss_log_covers(&host->losses.user_space, host->now);
}

static void on_entry(struct host *host, const struct step *step)
{
	struct callstack *stack = stack_for(host, step);

	if (!stack)
		return;
	stack->fast = step->event->call.fast;
	if (is_blind(host, stack)) {
		stack->incomplete = true;
		return;
	}
	if (stack->depth >= STACK_DEPTH_LIMIT) {
		stack->depth += stack->depth < UINT32_MAX;
		host->callstacks.too_deep++;
		return;
	}
	if (stack->depth == stack->levels->len)
		g_ptr_array_add(stack->levels, g_new0(struct stack_level, 1));

	struct stack_level *level = level_at(stack, stack->depth++);

	level->frame = frame_for(host, step);
	record(host, level, level->frame.named ? LEVEL_NAME : LEVEL_ADDRESS);
}

/* How deep the frame is that the exit leaves, counting from 1; 0 if it was never entered. */
static uint32_t depth_left(struct host *host, const struct callstack *stack,
			   const struct step *step)
{
	const struct frame left = frame_for(host, step);
	uint32_t depth = stack->depth;

	if (depth > STACK_DEPTH_LIMIT || (!left.named && !left.function))
		return depth;
	while (depth && (level_at(stack, depth - 1)->frame.function != left.function ||
			 level_at(stack, depth - 1)->frame.named != left.named))
		depth--;
	return depth;
}

static void on_call_exit(struct host *host, const struct step *step)
{
	struct callstacks *stacks = &host->callstacks;
	struct callstack *stack = stack_for(host, step);

	if (!stack || is_blind(host, stack))
		return;

	const uint32_t depth = depth_left(host, stack, step);

	stacks->unmatched += depth != stack->depth || depth == 0;
	if (depth == 0) {
		stack->incomplete = true;
		return;
	}

	const struct frame *frame = callstack_frame(stack, depth - 1);

	if (frame && host->now - frame->entered > stacks->long_call) {
		const struct ended_call call = { stack->origin, depth - 1, *frame, host->now };

		if (stacks->ended->len < ENDED_CALL_LIMIT)
			g_array_append_val(stacks->ended, call);
		else
			stacks->unjudged++;
	}
	unwind(host, stack, depth - 1);
}

static void tick(struct host *host)
{
	struct callstack *stack;

	while ((stack = g_queue_peek_head(&host->callstacks.by_change)) && stack->depth == 0 &&
	       MAX(stack->changed_at, stack->abandoned_at) < host->history.start)
		destroy(host, stack);
}

static void release(struct host *host)
{
	struct callstacks *stacks = &host->callstacks;

	while (stacks->by_change.length)
		destroy(host, g_queue_peek_head(&stacks->by_change));
	g_hash_table_unref(stacks->by_origin);
	g_hash_table_unref(stacks->name_keys);
	g_ptr_array_unref(stacks->names);
	g_array_unref(stacks->ended);
}

const struct provider callstack_provider = {
	.on = { [EVENT_CALL_ENTRY] = on_entry, [EVENT_CALL_EXIT] = on_call_exit },
	.tick = tick,
	.lose = lose,
	.release = release,
};

const struct callstack *callstacks_find_tid(const struct host *host, int32_t tid)
{
	const struct thread *thread = thread_table_find(&host->threads, tid);

	if (thread && thread->stack)
		return thread->stack;
	for (const GList *link = host->callstacks.by_change.tail; link; link = link->prev)
		if (((const struct callstack *) link->data)->origin.tid == tid)
			return link->data;
	return NULL;
}

const struct frame *callstack_frame(const struct callstack *stack, uint32_t level)
{
	return level < MIN(stack->depth, STACK_DEPTH_LIMIT) ? &level_at(stack, level)->frame : NULL;
}

bool frame_of(const struct span *span, struct frame *frame)
{
	*frame = (struct frame){ span->payload[0], span->value == LEVEL_NAME, span->from };
	return span->value != LEVEL_EMPTY;
}

size_t callstack_at(const struct callstack *stack, int64_t time,
		    struct frame frames[STACK_DEPTH_LIMIT])
{
	struct span span;
	uint32_t depth = 0;

	while (depth < stack->levels->len &&
	       series_at(&level_at(stack, depth)->calls, time, &span) &&
	       frame_of(&span, &frames[depth]))
		depth++;
	return depth;
}

const char *callstacks_name(const struct callstacks *stacks, const struct frame *frame)
{
	return frame->function ? stacks->names->pdata[frame->function - 1] : NULL;
}
