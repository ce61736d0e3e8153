/* Tells frames that a jump, such as longjmp(), has left behind: no event marks one. */
#pragma once

#include "src/rules/view.h"

/* Whether there is reason to think so of the frame that is open at `level`. */
bool jump_may_have_left(const struct view *view, const struct callstack *stack, uint32_t level);
