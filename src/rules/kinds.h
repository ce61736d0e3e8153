/* The kinds of rule that there are. */
#pragma once

#include "src/rules/rule.h"

/* In the order that they are evaluated in. Ends with NULL. */
extern const struct rule_kind *const rule_kinds[];
