#include "src/commands/monitor.h"

#include "live/system/clock.h"
#include "src/outputs/hooks.h"
#include "src/outputs/journal/filer.h"
#include "src/outputs/metrics/listen.h"
#include "src/query/server.h"
#include "src/util/log.h"
#include "src/watch/watch.h"

#include <math.h>

/* After a signal the program is usually gone within a second, and the tracer needs most of that. */
#define SIGNAL_DRAIN_S 0.2
#define LIVE_DRAIN_MARGIN_S 5.0
/* After that, for what somebody counts on: a resolution, or an incident's files. */
#define OWED_DRAIN_S 60.0
#define DRAIN_POLL_S 0.01

struct run_settings {
	bool dry_run, fail_on_alert, verbose, quiet;
};

/* clang-format off */
static const struct option_row run_rows[] = {
	{ { "dry-run", NULL, "Only print: no hook, Alertmanager, incident or journal", 0 },
	  FOR_ALERTING, OPTION_SWITCH, .offset = offsetof(struct run_settings, dry_run) },
	{ { "fail-on-alert", NULL, "Exit with 3 if any alert fired", 0 },
	  FOR_ALERTING, OPTION_SWITCH, .offset = offsetof(struct run_settings, fail_on_alert) },
	{ { "verbose", NULL, "Log more", 'v' },
	  FOR_ALL, OPTION_SWITCH, .offset = offsetof(struct run_settings, verbose) },
	{ { "quiet", NULL, "Log only warnings and errors", 'q' },
	  FOR_ALL, OPTION_SWITCH, .offset = offsetof(struct run_settings, quiet) },
	{ .uses = 0 },
};
/* clang-format on */

static const struct option_group run_options = { run_rows, .size = sizeof(struct run_settings) };

struct flags *monitor_parse_flags(const struct cli_command *command, enum option_use use, int argc,
				  char **argv, void *context, const char *const **operands)
{
	static GPtrArray *groups;

	if (!groups) {
		groups = g_ptr_array_new();
		g_ptr_array_add(groups, (gpointer) &config_options);
		g_ptr_array_add(groups, (gpointer) &analysis_options);
		outputs_list_options(groups);
		g_ptr_array_add(groups, (gpointer) &server_options);
		g_ptr_array_add(groups, (gpointer) &watch_options);
		g_ptr_array_add(groups, (gpointer) &run_options);
	}
	return flags_parse(groups, command, use, argc, argv, context, operands);
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
	struct runtime *runtime = watcher->data;

	(void) loop, (void) events;
	runtime->signal = watcher->signum;
	runtime->signal_count++;
	runtime_stop(runtime, STATUS_OK);
}

static void watch_signal(struct runtime *runtime, ev_signal *watcher, int number)
{
	ev_signal_init(watcher, on_signal, number);
	watcher->data = runtime;
	ev_signal_start(runtime->loop, watcher);
}

/* Only the outputs and the query server can refuse a configuration. */
static bool configure_outlets(struct monitor *monitor, const struct settings *settings,
			      struct failure *failure)
{
	const struct run_settings *run = settings_of(settings, &run_options);

	return outputs_configure(monitor->analysis.outputs, settings, run->dry_run, failure) &&
	       (!monitor->server ||
		server_configure(monitor->server, settings_of(settings, &server_options), failure));
}

static void configure_analysis(struct monitor *monitor)
{
	const struct settings *settings = &monitor->config->settings;
	const struct run_settings *run = settings_of(settings, &run_options);
	const struct hook_settings *hooks = settings_of(settings, &hooks_output.options);
	const struct listen_settings *listen = settings_of(settings, &listen_output.options);
	const struct journal_settings *journal = settings_of(settings, &journal_options);
	struct analysis *analysis = &monitor->analysis;

	log_set_level(run->verbose ? LEVEL_VERBOSE : run->quiet ? LEVEL_WARNING : LEVEL_INFO);
	monitor->output_context.runs_hooks = hooks->commands->len;
	analysis->wants_totals = listen->address || journal->folder;
	analysis_configure(analysis, settings_of(settings, &analysis_options),
			   monitor->config->rules);
	for (guint i = 0; i < analysis->sessions->len; i++)
		session_configure(analysis->sessions->pdata[i]);
}

bool monitor_open(struct monitor *monitor, enum monitor_mode mode, struct config *config,
		  struct failure *failure)
{
	*monitor = (struct monitor){
		.runtime = { .loop = EV_DEFAULT, .live = mode == MONITOR_LIVE },
		.config = config,
		.output_context = { &monitor->runtime, .alerts = &monitor->analysis.alerts },
	};
	watch_signal(&monitor->runtime, &monitor->interrupt, SIGINT);
	watch_signal(&monitor->runtime, &monitor->terminate, SIGTERM);
	analysis_open(&monitor->analysis, &monitor->runtime,
		      outputs_new(mode == MONITOR_SILENT ? NULL : &monitor->output_context));
	monitor->analysis.advises = mode != MONITOR_SILENT;
	if (mode == MONITOR_LIVE)
		monitor->server = server_new(monitor->runtime.loop, &monitor->analysis.alerts);
	configure_analysis(monitor);
	if (configure_outlets(monitor, &config->settings, failure))
		return true;
	monitor_close(monitor);
	return false;
}

struct config *monitor_reconfigure(struct monitor *monitor, struct config *config,
				   struct failure *failure)
{
	struct config *old = monitor->config;
	struct failure again;

	if (!configure_outlets(monitor, &config->settings, failure)) {
		if (!configure_outlets(monitor, &old->settings, &again))
			log_error("%s", again.message);
		return config;
	}
	monitor->config = config;
	configure_analysis(monitor);
	return old;
}

static void wake(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void) loop, (void) timer, (void) events;
}

static double drain_limit(const struct monitor *monitor)
{
	const struct hook_settings *hooks =
		settings_of(&monitor->config->settings, &hooks_output.options);

	if (monitor->runtime.signal)
		return SIGNAL_DRAIN_S;
	return monitor->runtime.live ? 2 * hooks->timeout / 1e9 + LIVE_DRAIN_MARGIN_S : INFINITY;
}

/* Another signal ends the wait for what is owed. */
static void drain_owed(struct monitor *monitor)
{
	struct runtime *runtime = &monitor->runtime;
	const double start = clock_monotonic_s();
	const unsigned signals = runtime->signal_count;
	bool said = false;

	outputs_hurry(monitor->analysis.outputs, monitor->analysis.alerts.hands_over);
	for (size_t owed; (owed = outputs_owed(monitor->analysis.outputs)) &&
			  runtime->signal_count == signals &&
			  clock_monotonic_s() - start < OWED_DRAIN_S;) {
		if (!said && (said = clock_monotonic_s() - start > 1))
			log_info("%zu records have yet to be delivered; another signal gives them "
				 "up",
				 owed);
		ev_run(runtime->loop, EVRUN_ONCE);
	}
}

static void drain(struct monitor *monitor)
{
	const double start = clock_monotonic_s();
	ev_timer poll;

	ev_timer_init(&poll, wake, DRAIN_POLL_S, DRAIN_POLL_S);
	ev_timer_start(monitor->runtime.loop, &poll);
	while (outputs_backlog(monitor->analysis.outputs) &&
	       clock_monotonic_s() - start < drain_limit(monitor))
		ev_run(monitor->runtime.loop, EVRUN_ONCE);
	drain_owed(monitor);
	ev_timer_stop(monitor->runtime.loop, &poll);
}

int monitor_close(struct monitor *monitor)
{
	const struct run_settings *run = settings_of(&monitor->config->settings, &run_options);
	struct runtime *runtime = &monitor->runtime;

	runtime->stopping = true;
	drain(monitor);
	server_free(monitor->server);
	outputs_free(monitor->analysis.outputs);
	ev_signal_stop(runtime->loop, &monitor->interrupt);
	ev_signal_stop(runtime->loop, &monitor->terminate);
	/* What is left is tidying up, which another signal must not cut short. */
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	if (runtime->status == STATUS_OK && run->fail_on_alert && runtime->counters.alerts_fired)
		runtime->status = STATUS_ALERTED;
	sessions_forget_ended(&monitor->analysis, true);
	analysis_close(&monitor->analysis);
	config_free(monitor->config);
	return (int) runtime->status;
}
