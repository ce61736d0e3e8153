/* The kinds of rule that there are. */
#ifndef SRC_RULES_KINDS_H
#define SRC_RULES_KINDS_H

#include "src/rules/rule.h"

/* In the order that they are evaluated in. Ends with NULL. */
extern const struct rule_kind *const rule_kinds[];

#endif
