#include "src/monitor.h"

#include "src/session.h"
#include "src/util/log.h"
#include "src/util/symbols.h"

#include <math.h>

/* After a signal the program is gone within a second, and the tracer needs most of that. */
#define SIGNAL_DRAIN_S 0.2
#define LIVE_DRAIN_MARGIN_S 5.0
#define DRAIN_POLL_S 0.002

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
	struct monitor *monitor = watcher->data;

	(void) loop;
	(void) events;
	monitor->signal = watcher->signum;
	monitor_stop(monitor, STATUS_OK);
}

static void watch_signal(struct monitor *monitor, ev_signal *watcher, int number)
{
	ev_signal_init(watcher, on_signal, number);
	watcher->data = monitor;
	ev_signal_start(monitor->loop, watcher);
}

static void set_log_level(const struct config *config)
{
	log_set_level(config->verbose ? LEVEL_VERBOSE : config->quiet ? LEVEL_WARNING : LEVEL_INFO);
}

bool monitor_open(struct monitor *monitor, enum monitor_mode mode, struct config *config,
		  struct failure *failure)
{
	*monitor = (struct monitor){
		.loop = EV_DEFAULT,
		.mode = mode,
		.config = config,
		.symbols = symbols_new(config->sysroot),
		.sessions = g_ptr_array_new(),
		.scopes = g_ptr_array_new(),
	};
	set_log_level(config);
	watch_signal(monitor, &monitor->interrupt, SIGINT);
	watch_signal(monitor, &monitor->terminate, SIGTERM);
	monitor->outputs = outputs_new(monitor);
	if (outputs_configure(monitor->outputs, failure))
		return true;
	monitor_close(monitor);
	return false;
}

void monitor_stop(struct monitor *monitor, enum exit_status status)
{
	monitor->stopping = true;
	if (monitor->status == STATUS_OK)
		monitor->status = status;
	ev_break(monitor->loop, EVBREAK_ALL);
}

bool monitor_reconfigure(struct monitor *monitor, struct config *config, struct failure *failure)
{
	struct config *old = monitor->config;

	monitor->config = config;
	if (!outputs_configure(monitor->outputs, failure)) {
		struct failure again;

		monitor->config = old;
		if (!outputs_configure(monitor->outputs, &again))
			log_error("%s", again.message);
		config_free(config);
		return false;
	}
	set_log_level(config);
	symbols_free(monitor->symbols);
	monitor->symbols = symbols_new(config->sysroot);
	for (guint i = 0; i < monitor->sessions->len; i++)
		session_configure(monitor->sessions->pdata[i]);
	for (guint i = 0; i < monitor->scopes->len; i++)
		alerts_configure(monitor->scopes->pdata[i]);
	config_free(old);
	return true;
}

static void wake(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void) loop;
	(void) timer;
	(void) events;
}

static double drain_limit(const struct monitor *monitor)
{
	if (monitor->signal)
		return SIGNAL_DRAIN_S;
	if (monitor->mode == MONITOR_LIVE)
		return 2 * monitor->config->hook_timeout / 1e9 + LIVE_DRAIN_MARGIN_S;
	return INFINITY;
}

static void drain(struct monitor *monitor)
{
	const gint64 start = g_get_monotonic_time();
	ev_timer poll;

	ev_timer_init(&poll, wake, DRAIN_POLL_S, DRAIN_POLL_S);
	ev_timer_start(monitor->loop, &poll);
	while (outputs_backlog(monitor->outputs) &&
	       (double) (g_get_monotonic_time() - start) / 1e6 < drain_limit(monitor))
		ev_run(monitor->loop, EVRUN_ONCE);
	ev_timer_stop(monitor->loop, &poll);
}

int monitor_close(struct monitor *monitor)
{
	const bool fail_on_alert = monitor->config->fail_on_alert;

	monitor->stopping = true;
	drain(monitor);
	outputs_free(monitor->outputs);
	ev_signal_stop(monitor->loop, &monitor->interrupt);
	ev_signal_stop(monitor->loop, &monitor->terminate);
	/* What is left is tidying up, which another signal must not cut short. */
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	g_ptr_array_unref(monitor->sessions);
	g_ptr_array_unref(monitor->scopes);
	symbols_free(monitor->symbols);
	config_free(monitor->config);
	if (monitor->status == STATUS_OK && fail_on_alert && monitor->counters.alerts_fired)
		return STATUS_ALERTED;
	return (int) monitor->status;
}

json_t *monitor_firing(const struct monitor *monitor)
{
	json_t *records = json_array();

	for (guint i = 0; i < monitor->scopes->len; i++)
		alerts_list_firing(monitor->scopes->pdata[i], records);
	return records;
}
