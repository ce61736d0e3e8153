/* The flags of one command line, kept so that a reload can put them over the file again. */
#pragma once

#include "src/config/config.h"

typedef struct flags flag_list;

/*
 * Parses a command line that takes the options of `groups` for `use` besides `command`'s own, whose
 * `options` may be NULL. Sets `*operands`. Exits as cli_parse() does.
 */
struct flags *flags_parse(const GPtrArray *groups, const struct cli_command *command,
			  enum option_use use, int argc, char **argv, void *context,
			  const char *const **operands);
void flags_free(struct flags *flags);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(flag_list, flags_free)

/* Adds a flag as if it had been typed last. `name` is a constant. */
void flags_add(struct flags *flags, const char *name, const char *value);
/* The same, unless that flag was given. */
void flags_add_default(struct flags *flags, const char *name, const char *value);
/* The last value of a flag that takes one, or NULL. */
const char *flags_find(const struct flags *flags, const char *name);

/* The presets, then the file that --config names, then the flags. NULL on any mistake. */
struct config *flags_load(const struct flags *flags, struct failure *failure);
