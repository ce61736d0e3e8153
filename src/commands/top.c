#include "src/top/top.h"
#include "src/commands/commands.h"
#include "src/util/cli.h"
#include "src/util/log.h"
#include "src/util/units.h"

#include <unistd.h>

#define LEAST_INTERVAL_NS (100 * NS_PER_MS)
#define LONGEST_INTERVAL_NS (3600 * NS_PER_S)

enum option_index {
	OPTION_SOCKET,
	OPTION_HOST,
	OPTION_SESSION,
	OPTION_INTERVAL,
};

static const struct cli_option options[] = {
	[OPTION_SOCKET] = { "socket", "PATH", "The watcher's query socket", 0 },
	[OPTION_HOST] = { "host", "GLOB", "Show only these hosts", 0 },
	[OPTION_SESSION] = { "session", "GLOB", "Show only these sessions", 0 },
	[OPTION_INTERVAL] = { "interval", "DURATION", "The time between refreshes (1s)", 0 },
	{ 0 },
};

struct choices {
	const char *socket;
	json_t *request;
	double interval;
};

static bool take(void *context, size_t index, const char *value, struct failure *failure)
{
	struct choices *choices = context;

	if (index == OPTION_INTERVAL)
		return units_parse(value, UNIT_DURATION, &choices->interval, failure) &&
		       ((choices->interval >= LEAST_INTERVAL_NS &&
			 choices->interval <= LONGEST_INTERVAL_NS) ||
			failure_set(failure, "%s is out of range; give 100ms to 1h", value));
	if (index == OPTION_SOCKET)
		choices->socket = value;
	else
		json_put(choices->request, options[index].name, json_text(value));
	return true;
}

static const struct cli_command command = {
	.name = "top",
	.operands = "",
	.description =
		"Shows a running watcher's hosts: each vCPU's steal and who causes it, each\n"
		"CPU's switch rate, the firing alerts, lag and losses.\n\n"
		"  g, c, a      a host's guests, CPUs or alerts\n"
		"  h, Enter     the list of hosts, and the one chosen there\n"
		"  n, p         the next host, and the previous\n"
		"  Up, Down     move; so do PgUp, PgDn, Home and End\n"
		"  q            quit",
	.examples = "  schedwatch top\n"
		    "  schedwatch top --host 'hv1*' --interval 500ms\n",
	.options = options,
	.take = take,
};

int command_top(int argc, char **argv)
{
	g_autoptr(json_t) request = json_pack("{ss}", "question", "status");
	struct choices choices = { .request = request, .interval = NS_PER_S };
	const char *const *operands = cli_parse(&command, argc, argv, &choices);
	struct failure failure;

	if (*operands) {
		log_error("top takes no '%s'; choose a watcher with --socket", *operands);
		return STATUS_USAGE;
	}
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) {
		log_error("top needs a terminal; in a script or a pipe, use "
			  "'schedwatch query status'");
		return STATUS_FAILED;
	}
	if (!top_run(choices.socket, request, choices.interval / NS_PER_S, &failure))
		return cli_fail(STATUS_FAILED, &failure);
	return STATUS_OK;
}
