/* --exec: runs a command for each record. Each command has a queue of its own. */
#pragma once

#include "src/outputs/output.h"

struct hook_settings {
	GPtrArray *commands;
	double timeout; /* ns */
};

extern const struct output_kind hooks_output;
