#include "src/commands/commands.h"
#include "src/commands/watcher.h"

static const struct cli_command command = {
	.name = "watch",
	.operands = "[URL]...",
	.description = "Watches live sessions and prints an alert when a rule fires or resolves.\n"
		       "A URL is net://RELAY[:PORT] for every session of a relay, or\n"
		       "net://RELAY[:PORT]/host/HOST/SESSION, where both names may be globs.\n"
		       "SIGHUP reloads the configuration.",
	.examples = "  sudo schedwatch watch --local\n"
		    "  schedwatch watch 'net://relay/host/hv*/schedwatch' --listen 9477\n"
		    "  schedwatch watch net://localhost --set vcpu_preemption.above=20% \\\n"
		    "      --exec 'logger -t schedwatch -- \"$SCHEDWATCH_SUMMARY\"'\n"
		    "  sudo schedwatch watch --local --stream-to net://relay\n",
};

int command_watch(int argc, char **argv)
{
	const char *const *urls;
	g_autoptr(flag_list) flags =
		monitor_parse_flags(&command, FOR_WATCH, argc, argv, NULL, &urls);
	struct monitor monitor;

	for (; *urls; urls++)
		flags_add(flags, "source", *urls);

	const int status = watcher_open(&monitor, flags);

	if (status != STATUS_OK)
		return status;
	watcher_run(&monitor, flags);
	return monitor_close(&monitor);
}
