/* --exec: runs a command for each record. Each command has a queue of its own. */
#ifndef SRC_OUTPUTS_HOOKS_H
#define SRC_OUTPUTS_HOOKS_H

#include "src/outputs/output.h"

struct hook_settings {
	GPtrArray *commands;
	double timeout; /* ns */
};

extern const struct output_kind hooks_output;

#endif
