#include "src/analysis/playback.h"
#include "src/commands/commands.h"
#include "src/commands/monitor.h"
#include "src/outputs/print.h"
#include "src/util/log.h"

#include <stdio.h>

static const struct cli_command command = {
	.name = "analyze",
	.operands = "DIR...",
	.description = "Runs the rules over the recorded traces anywhere under each DIR.",
	.examples = "  schedwatch analyze ~/lttng-traces/incident --summary\n"
		    "  schedwatch analyze trace/ --set vcpu_stall.above=100ms --fail-on-alert\n"
		    "  schedwatch analyze trace/ --vm-name 150=web --incident-dir incidents/\n",
};

/* One damaged recording fails the run, but does not keep the others from being read. */
static void analyze_all(struct monitor *monitor, const GPtrArray *recordings)
{
	struct failure failure;

	for (guint i = 0; i < recordings->len && !monitor->runtime.stopping; i++) {
		const struct recording *recording = recordings->pdata[i];
		struct session *session = session_begin(&monitor->analysis, recording->host,
							recording->session, NULL);

		if (!playback_run(session, recording, 0, &failure))
			monitor->runtime.status =
				(enum exit_status) cli_fail(STATUS_FAILED, &failure);
		else if (!session->host->model.used_events && !monitor->runtime.stopping)
			log_warning("%s/%s: the trace holds no event that a rule can use; check "
				    "that it is whole, and that the scheduler or calls were traced",
				    recording->host, recording->session);
		session_end(session);
	}
	if (monitor->runtime.signal) {
		log_error("interrupted before the end of the trace, so the results are partial");
		monitor->runtime.status = STATUS_FAILED;
	}
}

int command_analyze(int argc, char **argv)
{
	const char *const *directories;
	g_autoptr(flag_list) flags =
		monitor_parse_flags(&command, FOR_ANALYZE, argc, argv, NULL, &directories);
	struct failure failure;
	struct config *config = flags_load(flags, &failure);
	struct monitor monitor;

	if (config && !*directories) {
		failure_set(&failure, "no trace was given; run 'schedwatch analyze DIR'");
		g_clear_pointer(&config, config_free);
	}
	if (!config)
		return cli_fail(STATUS_USAGE, &failure);

	g_autoptr(GPtrArray) recordings = recording_find(directories, &failure);

	if (!recordings)
		config_free(config);
	if (!recordings || !monitor_open(&monitor, MONITOR_RECORDED, config, &failure))
		return cli_fail(STATUS_FAILED, &failure);
	analyze_all(&monitor, recordings);

	/* Empty JSON Lines are clear to a program. A person cannot tell them from a failure. */
	const bool says_none =
		!monitor.runtime.counters.alerts_fired && !print_wants_json(&config->settings);
	const int status = monitor_close(&monitor);

	if (says_none && status == STATUS_OK)
		puts("No alerts.");
	return status;
}
