#include "providers/model/kernel_stack.h"

#include "providers/little_endian.h"

#include <string.h>

/* Every 64-bit kernel is in the upper half. Tracers use the last page's numbers as marks. */
#define KERNEL_START (UINT64_C(1) << 63)
#define FIRST_MARK (UINT64_MAX - 4095)

static guint hash_stack(gconstpointer key)
{
	const struct kernel_stack *stack = key;
	guint hash = 0;

	for (size_t i = 0; i < stack->depth; i++)
		hash = hash * 31 + (guint) stack->frames[i];
	return hash;
}

static gboolean same_stack(gconstpointer a, gconstpointer b)
{
	const struct kernel_stack *left = a, *right = b;

	return left->depth == right->depth &&
	       !memcmp(left->frames, right->frames, left->depth * sizeof(*left->frames));
}

void kernel_stacks_init(struct kernel_stacks *stacks)
{
	*stacks = (struct kernel_stacks){ .by_id = g_ptr_array_new_with_free_func(g_free),
					  .set = g_hash_table_new(hash_stack, same_stack) };
	g_ptr_array_add(stacks->by_id, NULL);
}

void kernel_stacks_release(struct kernel_stacks *stacks)
{
	g_hash_table_unref(stacks->set);
	g_ptr_array_unref(stacks->by_id);
}

/* A new one, or at the limit that of the stack which has gone unused longest. */
static kernel_stack_id take_id(struct kernel_stacks *stacks)
{
	if (stacks->uses.length < KERNEL_STACK_LIMIT) {
		g_ptr_array_add(stacks->by_id, NULL);
		return (kernel_stack_id) (stacks->by_id->len - 1);
	}

	struct kernel_stack *oldest = g_queue_pop_tail_link(&stacks->uses)->data;
	const kernel_stack_id id = oldest->id;

	stacks->evicted++;
	g_hash_table_remove(stacks->set, oldest);
	g_free(oldest);
	return id;
}

kernel_stack_id kernel_stacks_add(struct kernel_stacks *stacks, const char *frames, size_t size,
				  int64_t now)
{
	union {
		struct kernel_stack stack;
		char room[sizeof(struct kernel_stack) + KERNEL_FRAME_LIMIT * sizeof(uint64_t)];
	} key;
	uint64_t address;

	key.stack.depth = 0;
	for (size_t at = 0; at + sizeof(address) <= size && key.stack.depth < KERNEL_FRAME_LIMIT;
	     at += sizeof(address)) {
		address = load_le64(frames + at);
		if (address >= KERNEL_START && address < FIRST_MARK)
			key.stack.frames[key.stack.depth++] = address;
	}
	if (!key.stack.depth)
		return 0;

	struct kernel_stack *stack = g_hash_table_lookup(stacks->set, &key);

	if (stack) {
		g_queue_unlink(&stacks->uses, &stack->use);
	} else {
		stack = g_memdup2(&key, sizeof(*stack) + key.stack.depth * sizeof(address));
		stack->id = take_id(stacks);
		stack->born = now;
		stack->use = (GList){ .data = stack };
		stacks->by_id->pdata[stack->id] = stack;
		g_hash_table_add(stacks->set, stack);
	}
	g_queue_push_head_link(&stacks->uses, &stack->use);
	return stack->id;
}

const struct kernel_stack *kernel_stacks_find(const struct kernel_stacks *stacks,
					      kernel_stack_id id, int64_t time)
{
	const struct kernel_stack *stack = stacks->by_id->pdata[id];

	return stack && stack->born <= time ? stack : NULL;
}
