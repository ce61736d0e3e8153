#include "src/rules/jumps.h"

/* The deepest level up to `top` whose function made the last call above `top`, or else `top`. */
static uint32_t find_caller(const struct view *view, const struct callstack *stack, uint32_t top)
{
	const struct stack_level *last = callstack_level(stack, top);
	/* The call's own address, since what it returns to may be past its function's end. */
	const struct frame call = { last->callee_site - 1, false, view->host->model.now };

	/* An inlined function gives the site of the one that it is in. */
	if (!last->callee_site ||
	    (last->callee_site == last->site && last->callee != last->frame.function))
		return top;

	g_autofree char *caller = g_strdup(view_function_symbol(view, stack, &call));

	for (uint32_t level = top + 1; caller && level-- > 0;)
		if (!g_strcmp0(caller,
			       view_function_symbol(view, stack, callstack_frame(stack, level))))
			return level;
	return top;
}

/* Whether the frame at `level` is that of `outer`, or is inlined in it. */
static bool is_part_of(const struct callstack *stack, uint32_t level, uint32_t outer)
{
	return callstack_level(stack, level)->site == callstack_level(stack, outer)->site;
}

/* A function that makes a call is running, so the frames that seem to be above it are gone. */
bool jump_may_have_left(const struct view *view, const struct callstack *stack, uint32_t level)
{
	if (callstack_has_left(stack, callstack_frame(stack, level)))
		return true;
	for (uint32_t top = level; callstack_frame(stack, top); top++) {
		const uint32_t caller = find_caller(view, stack, top);

		if (caller < level && !is_part_of(stack, level, caller))
			return true;
	}
	return false;
}
