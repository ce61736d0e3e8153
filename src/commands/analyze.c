#include "live/system/clock.h"
#include "src/analysis/playback.h"
#include "src/commands/commands.h"
#include "src/commands/monitor.h"
#include "src/outputs/print.h"
#include "src/util/log.h"
#include "src/util/times.h"

#include <stdio.h>

enum {
	FROM,
	TO,
	HOST
};

static const struct cli_option options[] = {
	[FROM] = { "from", "TIME", "Leave out the alerts that were over by then", 0 },
	[TO] = { "to", "TIME", "Read no further", 0 },
	[HOST] = { "host", "GLOB", "Only these hosts' recordings", 0 },
	{ 0 },
};

struct choices {
	const char *ends[2]; /* as typed, or NULL */
	bool is_floating;    /* one of them depends on a recording's own end */
	struct selector *hosts;
};

static bool take(void *context, size_t index, const char *value, struct failure *failure)
{
	const int64_t now = clock_wall_ns();
	struct choices *choices = context;
	struct typed_time typed;

	if (index == HOST)
		return selector_add(&choices->hosts, SELECT_NAMES, value, failure);
	if (!time_parse(value, (struct time_base){ now, now }, &typed, failure))
		return false;
	choices->ends[index] = value;
	choices->is_floating |= typed.is_floating;
	return true;
}

static const struct cli_command command = {
	.name = "analyze",
	.operands = "DIR...",
	.description = "Runs the rules over the recorded traces anywhere under each DIR.",
	.examples =
		"  schedwatch analyze ~/lttng-traces/incident --summary\n"
		"  schedwatch analyze trace/ --set vcpu_stall.above=100ms --fail-on-alert\n"
		"  schedwatch analyze trace/ --vm-name 150=web --incident-dir incidents/\n"
		"  schedwatch analyze /var/lib/lttng-relayd --host hv1 --from 03:00 --to 03:20\n",
	.options = options,
	.take = take,
};

/* Nobody can ask about the past here, and memory that is used again costs much less than new. */
static bool only_rules_read_history(const struct analysis *analysis, const struct company *company)
{
	return !analysis->settings->history_is_given && !analysis->wants_totals &&
	       !outputs_read_history(analysis->outputs) && company_is_empty(company);
}

/* Sets `*has_range` if the recording has some of the range in it. */
static bool analyze_one(struct monitor *monitor, const struct recording *recording,
			struct company *company, const struct choices *choices, bool *has_range,
			struct failure *failure)
{
	const int64_t newest =
		choices->is_floating ? playback_find_end(&monitor->analysis, recording) : 0;
	struct typed_time ends[2] = { 0 };

	if (!time_parse_range(choices->ends[FROM], choices->ends[TO],
			      (struct time_base){ newest, newest }, ends, failure))
		return false;
	if (choices->ends[TO] && ends[FROM].time > (ends[TO].time = MAX(ends[TO].time, 1)))
		return failure_set(failure, "--from is later than --to; swap them");

	struct session *session =
		session_begin(&monitor->analysis, recording->host, recording->session, NULL);
	const struct model *model = &session->host->model;

	session->scope.quiet_until = ends[FROM].time;
	session->only_rules_read = only_rules_read_history(&monitor->analysis, company);

	const bool read = playback_run(session, recording, company,
				       (struct playback_end){ .last = ends[TO].time }, failure);

	*has_range |= !read || (model->used_events && model->now >= ends[FROM].time);
	if (read && !model->used_events && !choices->ends[TO] && !monitor->runtime.stopping)
		log_warning("%s/%s: the trace holds no event that a rule can use; check "
			    "that it is whole, and that the scheduler or calls were traced",
			    recording->host, recording->session);
	session_end(session);
	return read;
}

/* One damaged recording fails the run, but does not keep the others from being read. */
static void analyze_all(struct monitor *monitor, const GPtrArray *recordings,
			const struct choices *choices)
{
	bool has_host = false, has_range = !choices->ends[FROM] && !choices->ends[TO];
	g_autoptr(recording_company) company = company_new(&monitor->analysis, recordings);
	struct failure failure;

	for (guint i = 0; i < recordings->len && !monitor->runtime.stopping; i++) {
		const struct recording *recording = recordings->pdata[i];

		if (!selector_takes(choices->hosts, recording->host, NULL))
			continue;
		has_host = true;
		if (!analyze_one(monitor, recording, company, choices, &has_range, &failure))
			monitor->runtime.status =
				(enum exit_status) cli_fail(STATUS_FAILED, &failure);
	}
	if (!(has_host && has_range) && monitor->runtime.status == STATUS_OK) {
		log_error("no recording is of that %s; 'schedwatch analyze --summary --format "
			  "json' gives each one's host and times",
			  has_host ? "time" : "host");
		monitor->runtime.status = STATUS_FAILED;
	}
	if (monitor->runtime.signal) {
		log_error("interrupted before the end of the trace, so the results are partial");
		monitor->runtime.status = STATUS_FAILED;
	}
}

int command_analyze(int argc, char **argv)
{
	const char *const *directories;
	struct choices choices = { 0 };
	g_autoptr(flag_list) flags =
		monitor_parse_flags(&command, FOR_ANALYZE, argc, argv, &choices, &directories);
	G_GNUC_UNUSED g_autoptr(name_selector) hosts = choices.hosts;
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
	analyze_all(&monitor, recordings, &choices);

	/* Empty JSON Lines are clear to a program. A person cannot tell them from a failure. */
	const bool says_none =
		!monitor.runtime.counters.alerts_fired && !print_wants_json(&config->settings);
	const int status = monitor_close(&monitor);

	if (says_none && status == STATUS_OK)
		puts("No alerts.");
	return status;
}
