#include "live/reader.h"
#include "live/tracer/tracer.h"
#include "src/commands/commands.h"
#include "src/util/cli.h"
#include "src/util/log.h"
#include "src/util/text.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *purpose;
} commands[] = {
	{ "demo", command_demo, "Watch bundled hypervisor recordings through a private relay" },
	{ "watch", command_watch, "Watch live sessions on a relay, or this machine" },
	{ "analyze", command_analyze, "Run the rules over recorded traces" },
	{ "query", command_query, "Ask a watcher or a recording about the past" },
	{ "top", command_top, "Show a running watcher's hosts, guests and alerts, live" },
	{ "log", command_log, "Print past alerts from the journal" },
	{ "report", command_report,
	  "Rank guests, neighbours and CPUs over days, from the journal" },
	{ "sessions", command_sessions, "List what a relay offers, with the URLs to watch" },
	{ "replay", command_replay, "Stream a recording into a relay, to try rules and hooks" },
	{ "check", command_check, "Check the configuration, this machine and the relays" },
	{ NULL, NULL, NULL },
};

static void print_usage(FILE *out)
{
	fputs("Usage: schedwatch COMMAND [OPTION]...\n\n"
	      "Alerts on vCPU preemption and context-switch spikes in LTTng sessions,\n"
	      "and names who is to blame.\n\nCommands:\n",
	      out);
	for (const struct command *command = commands; command->name; command++)
		fprintf(out, "  %-10s %s\n", command->name, command->purpose);
	fputs("\nExamples:\n"
	      "  schedwatch demo\n"
	      "  sudo schedwatch watch --local\n"
	      "  schedwatch watch --help\n",
	      out);
}

int main(int argc, char **argv)
{
	/* A closed pipe or socket is an error that its writer handles. */
	signal(SIGPIPE, SIG_IGN);
	if (argc < 2) {
		print_usage(stderr);
		return STATUS_USAGE;
	}
	if (!strcmp(argv[1], TRACER_CHILD))
		return tracer_child_main(argc, argv);
	if (!strcmp(argv[1], READER_CHILD))
		return reader_child_main(argc, argv);
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
		print_usage(stdout);
		return STATUS_OK;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		puts("schedwatch " SCHEDWATCH_VERSION);
		return STATUS_OK;
	}

	struct nearest nearest = { .word = argv[1] };

	for (const struct command *command = commands; command->name; command++) {
		if (!strcmp(argv[1], command->name))
			return command->run(argc - 1, argv + 1);
		nearest_consider(&nearest, command->name);
	}
	if (nearest_is_close(&nearest))
		log_error("unknown command '%s'; did you mean '%s'?", argv[1], nearest.best);
	else
		log_error("unknown command '%s'; see 'schedwatch --help'", argv[1]);
	return STATUS_USAGE;
}
