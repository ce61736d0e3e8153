#include "src/commands/watcher.h"

#include "src/commands/systemd.h"
#include "src/util/log.h"
#include "src/watch/fleet.h"
#include "src/watch/relay.h"

#include <inttypes.h>
#include <malloc.h>
#include <sys/resource.h>

#define KEPT_HEAP_BYTES (16 << 20)
#define BEATS_PER_WATCHDOG_PERIOD 3

struct watcher {
	struct monitor *monitor;
	const struct flags *flags;
	struct watch watch;
	struct fleet *fleet;
};

/* Insists that the configuration names something to watch. */
static struct config *load_config(const struct flags *flags, struct failure *failure)
{
	struct config *config = flags_load(flags, failure);
	const struct watch_settings *settings =
		config ? settings_of(&config->settings, &watch_options) : NULL;

	if (!config || settings->local || settings->sources->len)
		return config;
	config_free(config);
	failure_set(failure, "there is nothing to watch; give a URL such as net://localhost, or "
			     "--local to trace this machine");
	return NULL;
}

/* It runs on the loop, so that it vouches for that. */
static void on_heartbeat(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void) loop, (void) timer, (void) events;
	systemd_tell("WATCHDOG=1");
}

static void on_hangup(struct ev_loop *loop, ev_signal *hangup, int events)
{
	struct watcher *watcher = hangup->data;
	g_autofree char *reloading =
		g_strdup_printf("RELOADING=1\nMONOTONIC_USEC=%" PRId64, g_get_monotonic_time());
	struct failure failure;
	struct config *config = load_config(watcher->flags, &failure);

	(void) loop, (void) events;
	systemd_tell(reloading);

	struct config *unused =
		config ? monitor_reconfigure(watcher->monitor, config, &failure) : NULL;

	if (unused == config) {
		log_error("the old configuration stays in force: %s", failure.message);
	} else {
		watcher->watch.settings = settings_of(&config->settings, &watch_options);
		fleet_configure(watcher->fleet);
		log_info("reloaded the configuration");
	}
	config_free(unused);
	systemd_tell("READY=1");
}

static void tune_process(void)
{
	struct rlimit limit;

	/* Each session takes a descriptor, and the usual soft limit is lower than SESSION_LIMIT. */
	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = MAX(limit.rlim_cur, MIN(limit.rlim_max, 8 * SESSION_LIMIT));
		setrlimit(RLIMIT_NOFILE, &limit);
	}
	/* Packets come and go in bursts. Giving their memory back costs a tenth of the CPU. */
	mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_BYTES);
	mallopt(M_TOP_PAD, KEPT_HEAP_BYTES / 16);
}

int watcher_open(struct monitor *monitor, const struct flags *flags)
{
	struct failure failure;
	struct config *config = load_config(flags, &failure);
	const int failed = config ? STATUS_FAILED : STATUS_USAGE;

	if (config && monitor_open(monitor, MONITOR_LIVE, config, &failure))
		return STATUS_OK;
	log_error("%s", failure.message);
	return failed;
}

void watcher_run(struct monitor *monitor, const struct flags *flags)
{
	struct runtime *runtime = &monitor->runtime;
	struct watcher watcher = {
		monitor,
		flags,
		.watch = { runtime, &monitor->analysis,
			   settings_of(&monitor->config->settings, &watch_options), &real_outside },
	};
	ev_signal hangup;
	ev_timer heartbeat;

	tune_process();
	systemd_connect();
	ev_timer_init(&heartbeat, on_heartbeat, 0,
		      systemd_watchdog_s() / BEATS_PER_WATCHDOG_PERIOD);
	ev_timer_again(runtime->loop, &heartbeat);
	ev_signal_init(&hangup, on_hangup, SIGHUP);
	hangup.data = &watcher;
	ev_signal_start(runtime->loop, &hangup);

	watcher.fleet = fleet_new(&watcher.watch);
	systemd_tell("READY=1");
	while (!runtime->stopping)
		ev_run(runtime->loop, 0);
	systemd_tell("STOPPING=1");

	ev_timer_stop(runtime->loop, &heartbeat);
	ev_signal_stop(runtime->loop, &hangup);
	signal(SIGHUP, SIG_IGN);
	monitor->analysis.alerts.hands_over = outputs_can_hand_over(monitor->analysis.outputs);
	fleet_free(watcher.fleet);
}
