/* Everything that can be set, by a flag or in the file: each part's settings, and the rules. */
#pragma once

#include "src/rules/rule.h"

#define RULE_LIMIT 256

struct config {
	const GPtrArray *groups; /* struct option_group */
	struct settings settings;
	GPtrArray *rules; /* struct rule: one of each kind, and then the labelled ones */
	char *path;	  /* of its file, or NULL */
	bool is_watchers; /* the section [watch] is for it */
};

/* The options about the configuration itself, which is their struct. List them among the groups. */
extern const struct option_group config_options;

/* With the presets. `groups` has to outlast it. */
struct config *config_new(const GPtrArray *groups);
void config_free(struct config *config);

/* The option of that name, and through `values` its struct. NULL if there is none. */
const struct option_row *config_find(const struct config *config, const char *name, void **values,
				     struct failure *failure);
bool config_check_section(const struct config *config, const char *section,
			  struct failure *failure);
/* Sets a key of a section: a rule, a part's own, or `schedwatch` for the options. */
bool config_set(struct config *config, const char *section, const char *key, const char *value,
		struct failure *failure);
/* Checks the whole, once everything is set. */
bool config_finish(struct config *config, struct failure *failure);
