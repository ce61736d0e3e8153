#include "providers/callstack.h"

#include "providers/sched/loss.h"
#include "providers/sched/machine.h"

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

void callstacks_init(struct callstacks *stacks, struct sched *sched, struct processes *processes)
{
	*stacks = (struct callstacks){ sched, sched->model, processes, .by_change = G_QUEUE_INIT };
	stacks->by_origin = g_hash_table_new(hash_origin, same_origin);
	stacks->name_keys = g_hash_table_new(g_str_hash, g_str_equal);
	stacks->names = g_ptr_array_new_with_free_func(g_free);
	stacks->ended = g_array_new(FALSE, FALSE, sizeof(struct ended_call));
}

static void detach(struct thread *thread)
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

static void destroy(struct callstacks *stacks, struct callstack *stack)
{
	detach(stack->thread);
	g_hash_table_remove(stacks->by_origin, &stack->origin);
	g_queue_unlink(&stacks->by_change, &stack->link);
	for (uint32_t level = 0; level < stack->levels->len; level++)
		series_release(&stacks->model->history, &level_at(stack, level)->calls);
	g_ptr_array_unref(stack->levels);
	g_free(stack);
}

struct callstack *callstacks_find(const struct callstacks *stacks,
				  const struct event_origin *origin)
{
	return g_hash_table_lookup(stacks->by_origin, origin);
}

/* An empty stack, which is most likely an exited thread's, goes before one that is parked. */
static void make_room(struct callstacks *stacks)
{
	GList *link = stacks->by_change.head;

	while (link && ((struct callstack *) link->data)->depth)
		link = link->next;
	stacks->evicted += !link;
	destroy(stacks, link ? link->data : g_queue_peek_head(&stacks->by_change));
}

static struct callstack *add_stack(struct callstacks *stacks, const struct event_origin *origin)
{
	struct callstack *stack = g_new0(struct callstack, 1);

	if (stacks->by_change.length == STACK_LIMIT)
		make_room(stacks);
	stack->origin = *origin;
	stack->levels = g_ptr_array_new_with_free_func(g_free);
	stack->link.data = stack;
	g_hash_table_insert(stacks->by_origin, &stack->origin, stack);
	g_queue_push_tail_link(&stacks->by_change, &stack->link);
	return stack;
}

static void record(struct callstacks *stacks, struct stack_level *level, enum level_value value)
{
	*series_append_with(&stacks->model->history, &level->calls, stacks->model->now, value, 1) =
		level->frame.function;
}

static void unwind(struct callstacks *stacks, struct callstack *stack, uint32_t depth)
{
	for (uint32_t level = depth; level < MIN(stack->depth, STACK_DEPTH_LIMIT); level++)
		record(stacks, level_at(stack, level), LEVEL_EMPTY);
	stack->depth = depth;
}

static void abandon(struct callstacks *stacks, struct callstack *stack)
{
	if (!stack->depth)
		return;
	stack->abandoned_at = stacks->model->now;
	stack->abandoned_depth = stack->depth;
	unwind(stacks, stack, 0);
}

/* Any thread may have run on the CPU that lost events. A verbose stack mends at its next exits. */
static void on_loss(void *self, const struct transition *change)
{
	struct callstacks *stacks = self;

	for (GList *link = stacks->by_change.head; link && change->user_space; link = link->next) {
		struct callstack *stack = link->data;

		stack->incomplete = true;
		if (stack->fast)
			abandon(stacks, stack);
	}
}

/* A call into the predecessor's code: unless that was listed anew, it is still running. */
static void meet_predecessor(struct callstacks *stacks, struct callstack *stack, uint64_t address)
{
	const struct object *object =
		objects_find(stacks->processes, &stack->process, address, stacks->model->now);

	stack->predecessor.size = 0;
	if (!object || object->listed_at > stack->predecessor.ran_at)
		return;
	stack->shared = stack->incomplete = true;
	abandon(stacks, stack);
}

/* The two domains' clocks differ a little, so one event beside a switch may name the wrong one. */
static void vote(struct callstack *stack, struct thread *running)
{
	if (running == stack->thread) {
		stack->votes = MIN(stack->votes + 1, VOTE_LIMIT);
	} else if (!stack->thread || --stack->votes <= 0) {
		if (running->stack && running->stack->votes == VOTE_LIMIT)
			return;
		detach(stack->thread);
		detach(running);
		stack->thread = running;
		running->stack = stack;
		stack->votes = running->tid == stack->origin.tid ? VOTE_LIMIT : 1;
	}
}

/* The stack that the event changes, or NULL if that cannot be told. */
static struct callstack *stack_for(struct callstacks *stacks, const struct resolved_event *in)
{
	const struct event_origin origin = origin_of(in, in->event->call.origin);

	if (origin.tid == ID_UNKNOWN) {
		/* It is as good as lost to the thread that it belongs to. */
		if (stacks->by_change.length &&
		    !loss_log_covers(&stacks->sched->losses.user_space, stacks->model->now))
			sched_lose(stacks->sched, NULL, true, stacks->model->next_tick);
		stacks->unattributed++;
		return NULL;
	}

	struct thread *running = in->cpu ? in->cpu->running.thread : NULL;
	/* The process of a thread may become known only later, and must not split its stack. */
	struct event_origin key = origin;

	key.pid = in->event->call.origin.pid;

	struct callstack *stack = callstacks_find(stacks, &key);

	if (!stack)
		stack = add_stack(stacks, &key);
	if (origin.pid != ID_UNKNOWN || !stack->changed_at)
		stack->process = origin;
	if (running)
		vote(stack, running);
	if (in->event->call.address - stack->predecessor.base < stack->predecessor.size)
		meet_predecessor(stacks, stack, in->event->call.address);
	stacks->confused += stack->shared;
	if (stack->changed_at <= stacks->model->next_tick - TICK_NS) {
		g_queue_unlink(&stacks->by_change, &stack->link);
		g_queue_push_tail_link(&stacks->by_change, &stack->link);
		processes_touch(stacks->processes, &stack->process);
	}
	stack->changed_at = stacks->model->now;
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

static struct frame frame_for(struct callstacks *stacks, const struct resolved_event *in)
{
	const struct event_text name = in->event->call.name;

	if (!name.length)
		return (struct frame){ in->event->call.address, false, stacks->model->now };
	return (struct frame){ intern(stacks, event_text_of(in->batch, name)), true,
			       stacks->model->now };
}

/* Its frames are gone without having returned. */
static void on_program_end(void *stacks, const struct transition *change)
{
	if (!change->thread->stack)
		return;
	abandon(stacks, change->thread->stack);
	change->thread->stack->votes = 0;
}

static void replace_program(struct callstacks *stacks, struct callstack *stack)
{
	const struct frame *outermost = callstack_frame(stack, 0);
	const struct object *program =
		outermost && !outermost->named
			? objects_find(stacks->processes, &stack->process, outermost->function,
				       outermost->entered)
			: NULL;

	if (program && !stack->origin.pid_namespace) {
		stack->predecessor.base = program->base;
		stack->predecessor.size = program->size;
		stack->predecessor.ran_at = stack->changed_at;
	}
	stack->left_count = 0;
	abandon(stacks, stack);
}

static void on_load(void *self, const struct resolved_event *in)
{
	struct callstacks *stacks = self;
	const struct event_origin origin = origin_of(in, in->event->object.origin);
	const bool replaced = processes_just_replaced(stacks->processes, &origin);

	for (GList *link = stacks->by_change.head; replaced && link; link = link->next) {
		struct callstack *stack = link->data;

		if (stack->process.pid == origin.pid &&
		    stack->process.pid_namespace == origin.pid_namespace)
			replace_program(stacks, stack);
	}
}

static void on_forgotten(void *stacks, const struct transition *change)
{
	(void) stacks;
	detach(change->thread);
}

/* A fast exit names nothing, so it only makes sense if no event before it was lost. */
static bool is_blind(const struct callstacks *stacks, const struct callstack *stack)
{
	return stack->shared || (stack->fast && loss_log_covers(&stacks->sched->losses.user_space,
								stacks->model->now));
}

static void on_entry(void *self, const struct resolved_event *in)
{
	struct callstacks *stacks = self;
	struct callstack *stack = stack_for(stacks, in);

	if (!stack)
		return;
	stack->fast = in->event->call.fast;
	if (is_blind(stacks, stack)) {
		stack->incomplete = true;
		return;
	}
	if (stack->depth >= STACK_DEPTH_LIMIT) {
		stack->depth += stack->depth < UINT32_MAX;
		stacks->too_deep++;
		return;
	}
	if (stack->depth == stack->levels->len)
		g_ptr_array_add(stack->levels, g_new0(struct stack_level, 1));

	struct stack_level *level = level_at(stack, stack->depth++);

	level->frame = frame_for(stacks, in);
	level->site = in->event->call.site;
	level->callee = level->callee_site = 0;
	if (stack->depth > 1) {
		level_at(stack, stack->depth - 2)->callee = level->frame.function;
		level_at(stack, stack->depth - 2)->callee_site = level->site;
	}
	record(stacks, level, level->frame.named ? LEVEL_NAME : LEVEL_ADDRESS);
}

/* How deep the frame is that the exit leaves, counting from 1; 0 if it was never entered. */
static uint32_t depth_left(struct callstacks *stacks, const struct callstack *stack,
			   const struct resolved_event *in)
{
	const struct frame left = frame_for(stacks, in);
	uint32_t depth = stack->depth;

	if (depth > STACK_DEPTH_LIMIT || (!left.named && !left.function))
		return depth;
	while (depth && (level_at(stack, depth - 1)->frame.function != left.function ||
			 level_at(stack, depth - 1)->frame.named != left.named))
		depth--;
	return depth;
}

/* The frames from `level` up have had no exit, and unless one was lost, a jump has left them. */
static void note_left_frames(const struct callstacks *stacks, struct callstack *stack,
			     uint32_t level)
{
	for (const struct frame *frame; (frame = callstack_frame(stack, level)); level++)
		if (stacks->sched->losses.user_space.until <= frame->entered &&
		    !callstack_has_left(stack, frame))
			stack->left[stack->left_count++ % LEFT_FUNCTION_LIMIT] = frame->function;
}

static void on_call_exit(void *self, const struct resolved_event *in)
{
	struct callstacks *stacks = self;
	struct callstack *stack = stack_for(stacks, in);

	if (!stack || is_blind(stacks, stack))
		return;

	const uint32_t depth = depth_left(stacks, stack, in);

	stacks->unmatched += depth != stack->depth || depth == 0;
	if (depth == 0) {
		stack->incomplete = true;
		return;
	}
	note_left_frames(stacks, stack, depth);

	const struct frame *frame = callstack_frame(stack, depth - 1);

	if (frame && stacks->model->now - frame->entered > stacks->model->interest.long_call) {
		const struct ended_call call = { stack->origin, depth - 1, *frame,
						 stacks->model->now };

		if (stacks->ended->len < ENDED_CALL_LIMIT)
			g_array_append_val(stacks->ended, call);
		else
			stacks->unjudged++;
	}
	unwind(stacks, stack, depth - 1);
}

static void tick(void *self)
{
	struct callstacks *stacks = self;
	struct callstack *stack;

	while ((stack = g_queue_peek_head(&stacks->by_change)) && stack->depth == 0 &&
	       MAX(stack->changed_at, stack->abandoned_at) < stacks->model->history.start)
		destroy(stacks, stack);
}

static void end_tick(void *self)
{
	g_array_set_size(((struct callstacks *) self)->ended, 0);
}

static void release(void *self)
{
	struct callstacks *stacks = self;

	while (stacks->by_change.length)
		destroy(stacks, g_queue_peek_head(&stacks->by_change));
	g_hash_table_unref(stacks->by_origin);
	g_hash_table_unref(stacks->name_keys);
	g_ptr_array_unref(stacks->names);
	g_array_unref(stacks->ended);
}

const struct provider callstack_provider = {
	.on_event = { [EVENT_CALL_ENTRY] = on_entry, [EVENT_CALL_EXIT] = on_call_exit, [EVENT_OBJECT_LOAD] = on_load, },
	.on_transition = {
		[TRANSITION_PROGRAM_ENDED] = on_program_end,
		[TRANSITION_FORGOTTEN] = on_forgotten,
		[TRANSITION_LOSS] = on_loss,
	},
	.tick = tick,
	.end_tick = end_tick,
	.release = release,
};

const struct callstack *callstacks_find_tid(const struct callstacks *stacks, int32_t tid,
					    int64_t time)
{
	const struct thread *thread = threads_find_at(&stacks->model->threads, tid, time);

	if (thread && thread->stack)
		return thread->stack;
	for (const GList *link = stacks->by_change.tail; link; link = link->prev)
		if (((const struct callstack *) link->data)->origin.tid == tid)
			return link->data;
	return NULL;
}

const struct frame *callstack_frame(const struct callstack *stack, uint32_t level)
{
	return level < MIN(stack->depth, STACK_DEPTH_LIMIT) ? &level_at(stack, level)->frame : NULL;
}

bool callstack_has_left(const struct callstack *stack, const struct frame *frame)
{
	for (uint32_t i = 0; i < MIN(stack->left_count, LEFT_FUNCTION_LIMIT); i++)
		if (stack->left[i] == frame->function)
			return true;
	return false;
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
