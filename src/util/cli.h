/* Command lines: one table per command gives its parsing and its --help. */
#pragma once

#include "live/system/failure.h"

#include <glib.h>

enum exit_status {
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	STATUS_ALERTED = 3,
};

struct cli_option {
	const char *name;     /* without the dashes; NULL ends a table */
	const char *argument; /* its name in --help; NULL for a switch */
	const char *help;
	char letter; /* 0 if it has no short form */
};

struct cli_command {
	const char *name;
	const char *operands; /* as in the usage line */
	const char *description;
	const char *examples;
	const struct cli_option *options;
	/* Takes options[index]. `value` points into argv, and is NULL for a switch. */
	bool (*take)(void *context, size_t index, const char *value, struct failure *failure);
};

/*
 * Parses argv, whose first word is the command's name, and returns the operands as a
 * NULL-terminated part of it. Exits after --help, and with STATUS_USAGE on a bad option.
 */
const char *const *cli_parse(const struct cli_command *command, int argc, char **argv,
			     void *context);

/* Whether stdout takes JSON under that --format. With NULL or auto, any but a terminal does. */
bool cli_wants_json(const char *format);

/* Writes an answer to --output's file or, for NULL, to stdout, whose reader may have left. */
bool cli_write(const char *path, const char *text, struct failure *failure);

/* Logs the message and returns `status`. */
int cli_fail(enum exit_status status, const struct failure *failure);
