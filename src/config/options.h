/* The options by name: what flags and the file have in common. */
#ifndef SRC_CONFIG_OPTIONS_H
#define SRC_CONFIG_OPTIONS_H

#include "src/config/config.h"

enum option_type {
	OPTION_SWITCH,
	OPTION_TEXT,
	OPTION_LIST,
	OPTION_CHOICE, /* an enum; `argument` lists its values in order */
	OPTION_QUANTITY,
	OPTION_ACTION, /* `check` does all the work */
};

struct config_option {
	struct cli_option flag;
	unsigned uses; /* enum config_use */
	enum option_type type;
	size_t offset; /* in struct config */
	const char *preset;
	enum unit unit;
	double least, most;
	bool (*check)(struct config *config, const char *value, struct failure *failure);
};

/* Ends with an option that has no name. */
extern const struct config_option config_options[];

const struct config_option *option_find(const char *name, struct failure *failure);

/* `value` is NULL for a switch that is given as a flag. */
bool option_apply(const struct config_option *option, struct config *config, const char *value,
		  struct failure *failure);

bool option_check_section(const char *section, struct failure *failure);

/* Sets a key of a section: a rule, `callstack`, `guests`, or `schedwatch` for the options. */
bool option_apply_in_section(struct config *config, const char *section, const char *key,
			     const char *value, struct failure *failure);

/* Applies the INI file. A message names the file and the line. */
bool config_read_file(struct config *config, const char *path, struct failure *failure);

#endif
