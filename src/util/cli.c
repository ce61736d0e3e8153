#include "src/util/cli.h"

#include "src/util/log.h"
#include "src/util/text.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OPTION_LIMIT 64
/* getopt_long() returns FIRST_INDEX + the option's index, clear of every letter. */
#define FIRST_INDEX 256

static _Noreturn void print_help(const struct cli_command *command)
{
	printf("Usage: schedwatch %s [OPTION]...%s%s\n\n%s\n\nOptions:\n", command->name,
	       *command->operands ? " " : "", command->operands, command->description);
	for (const struct cli_option *option = command->options; option->name; option++) {
		char letter[] = { '-', option->letter, ',', ' ', 0 };
		char form[64];

		snprintf(form, sizeof(form), "%s--%s %s", option->letter ? letter : "",
			 option->name, option->argument ? option->argument : "");
		printf("  %-27s %s\n", form, option->help);
	}
	printf("  %-27s %s\n\nExamples:\n%s", "-h, --help", "Show this help", command->examples);
	exit(STATUS_OK);
}

static void explain_unknown(const struct cli_command *command, const char *word,
			    struct failure *failure)
{
	g_autofree char *typed = g_strndup(word, strcspn(word, "="));
	struct nearest nearest = { .word = typed + strspn(typed, "-") };

	for (const struct cli_option *option = command->options; option->name; option++)
		nearest_consider(&nearest, option->name);
	if (nearest.best && !strcmp(nearest.best, nearest.word) && strchr(word, '='))
		failure_set(failure, "%s takes no value; remove what follows it", typed);
	else if (nearest_is_close(&nearest))
		failure_set(failure, "unknown option %s; did you mean --%s?", typed, nearest.best);
	else
		failure_set(failure, "unknown option %s; see 'schedwatch %s --help'", typed,
			    command->name);
}

static bool take(const struct cli_command *command, int code, const char *word, void *context,
		 struct failure *failure)
{
	if (code == ':')
		return failure_set(failure, "%s needs a value; see 'schedwatch %s --help'", word,
				   command->name);
	for (size_t i = 0; command->options[i].name; i++) {
		const struct cli_option *option = &command->options[i];

		if (code != FIRST_INDEX + (int) i && code != option->letter)
			continue;
		return command->take(context, i, optarg, failure) ||
		       failure_set(failure, "--%s: %s", option->name, failure->message);
	}

	const char letter[] = { '-', (char) optopt, 0 };

	explain_unknown(command, optopt > 0 && optopt < FIRST_INDEX ? letter : word, failure);
	return false;
}

const char *const *cli_parse(const struct cli_command *command, int argc, char **argv,
			     void *context)
{
	struct option table[OPTION_LIMIT + 2] = { { "help", no_argument, NULL, 'h' } };
	char letters[2 * OPTION_LIMIT + 3] = ":h";
	struct failure failure;
	int code;

	for (int i = 0; command->options[i].name; i++) {
		const struct cli_option *option = &command->options[i];
		const char letter[] = { option->letter, option->argument ? ':' : 0, 0 };

		g_assert(i < OPTION_LIMIT);
		table[i + 1] = (struct option){ option->name,
						option->argument ? required_argument : no_argument,
						NULL, FIRST_INDEX + i };
		g_strlcat(letters, letter, sizeof(letters));
	}
	optind = 0;
	while ((code = getopt_long(argc, argv, letters, table, NULL)) != -1) {
		if (code == 'h')
			print_help(command);
		if (!take(command, code, argv[optind - 1], context, &failure))
			exit(cli_fail(STATUS_USAGE, &failure));
	}
	return (const char *const *) argv + optind;
}

bool cli_wants_json(const char *format)
{
	return format && strcmp(format, "auto") != 0 ? !strcmp(format, "json")
						     : !isatty(STDOUT_FILENO);
}

bool cli_write(const char *path, const char *text, struct failure *failure)
{
	FILE *file = path ? fopen(path, "we") : stdout;
	const bool written = file && fputs(text, file) >= 0 && !ferror(file);

	if ((file && !(path ? fclose(file) : fflush(file)) && written) || (!path && errno == EPIPE))
		return true;
	return failure_set(failure, "cannot write %s: %s; %s", path ? path : "to stdout",
			   strerror(errno),
			   path ? "give --output another path" : "send it elsewhere");
}

int cli_fail(enum exit_status status, const struct failure *failure)
{
	log_error("%s", failure->message);
	return (int) status;
}
