/*
 * How a part of the program declares its settings: a struct, and a table that names its members.
 * The one table serves flags, the configuration file and --help.
 */
#pragma once

#include "src/util/cli.h"
#include "src/util/selector.h"
#include "src/util/units.h"

#include <glib.h>

/* The most entries of a repeatable option, such as `source` or `exec`. */
#define OPTION_LIST_LIMIT 256
/* The value of a quantity that has no preset and has not been set. */
#define OPTION_UNSET (-1.0)

/* Which commands offer an option as a flag. The file may hold any. */
enum option_use {
	FOR_ANALYZE = 1 << 0,
	FOR_WATCH = 1 << 1,
	FOR_DEMO = 1 << 2,
	FOR_QUERY = 1 << 3,
	FOR_READING = 1 << 4, /* the commands that read a journal */
	FOR_SERVING = FOR_WATCH | FOR_DEMO,
	FOR_ALERTING = FOR_SERVING | FOR_ANALYZE,
	FOR_ALL = FOR_ALERTING | FOR_QUERY,
};

enum option_type {
	OPTION_SWITCH,	 /* a bool */
	OPTION_TEXT,	 /* a char *, NULL if it is not set */
	OPTION_SELECTOR, /* a struct selector *, which an empty value unsets */
	OPTION_LIST,	 /* a GPtrArray * of texts */
	OPTION_CHOICE,	 /* an enum; `argument` lists its values in order */
	OPTION_QUANTITY, /* a double: ns, bytes and so on */
	OPTION_ACTION,	 /* no member: `act` does the work */
};

/* A table ends with a row that has no name. */
struct option_row {
	struct cli_option flag;
	unsigned uses; /* enum option_use */
	enum option_type type;
	size_t offset;
	const char *preset;
	enum unit unit;
	double least, most; /* both 0 for any amount */
	bool (*check)(const char *value, struct failure *failure);
	bool (*act)(void *values, const char *value, struct failure *failure);
	enum selection selection;
};

/* A [section] of the file with keys of its own. A table ends with one that has no name. */
struct option_section {
	const char *name;
	bool (*set)(void *values, const char *key, const char *value, struct failure *failure);
};

/* One part's settings. Members after `size` are optional. */
struct option_group {
	const struct option_row *rows;
	size_t size; /* of its struct */
	const struct option_section *sections;
	/* Once everything is read: checks the values against one another, and may complete them. */
	bool (*finish)(void *values, struct failure *failure);
	/* Frees what its sections and actions have stored. */
	void (*clear)(void *values);
};

/* A struct of the group's, with the presets. */
void *options_new(const struct option_group *group);
void options_free(const struct option_group *group, void *values);
/* Repeats of a selector add up. After this, the next value replaces them instead. */
void options_inherit(const struct option_group *group, void *values);
/* `value` is NULL for a switch that is given as a flag. */
bool option_apply(const struct option_row *row, void *values, const char *value,
		  struct failure *failure);

/* The values of every group. They last until a reload has been followed by every part. */
struct settings {
	GHashTable *by_group;
};

static inline const void *settings_of(const struct settings *settings,
				      const struct option_group *group)
{
	return g_hash_table_lookup(settings->by_group, group);
}
