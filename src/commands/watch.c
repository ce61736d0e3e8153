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

static int watch(const struct flags *flags)
{
	struct failure failure;
	struct config *config = watcher_load_config(flags, &failure);
	struct monitor monitor;

	if (!config)
		return cli_fail(STATUS_USAGE, &failure);
	if (!monitor_open(&monitor, MONITOR_LIVE, config, &failure))
		return cli_fail(STATUS_FAILED, &failure);
	watcher_run(&monitor, flags);
	return monitor_close(&monitor);
}

int command_watch(int argc, char **argv)
{
	const char *const *urls;
	struct flags *flags = monitor_parse_flags(&command, FOR_WATCH, argc, argv, NULL, &urls);

	for (; *urls; urls++)
		flags_add(flags, "source", *urls);

	const int status = watch(flags);

	flags_free(flags);
	return status;
}
