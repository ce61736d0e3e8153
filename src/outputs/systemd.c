/* Tells systemd that a watcher is ready, reloading, alive and stopping. */
#include "src/monitor.h"
#include "src/util/log.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

#define BEATS_PER_WATCHDOG_PERIOD 3

struct notifier {
	struct monitor *monitor;
	bool active; /* systemd is listening */
	bool ready, stopping;
	/* Both run on the loop, so that they vouch for it. */
	ev_timer readiness, heartbeat;
};

static void notify(const char *message)
{
	const int result = sd_notify(0, message);

	if (result < 0)
		log_verbose("cannot notify systemd: %s", strerror(-result));
}

static void on_readiness(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct notifier *notifier = timer->data;

	(void) loop;
	(void) events;
	if (notifier->monitor->stopping)
		return;
	notifier->ready = true;
	notify("READY=1");
}

static void on_heartbeat(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void) loop;
	(void) timer;
	(void) events;
	notify("WATCHDOG=1");
}

static void activate(struct notifier *notifier)
{
	uint64_t period_us;

	if (sd_watchdog_enabled(0, &period_us) > 0) {
		notifier->heartbeat.repeat = (double) period_us / 1e6 / BEATS_PER_WATCHDOG_PERIOD;
		ev_timer_again(notifier->monitor->loop, &notifier->heartbeat);
	}
	notifier->active = true;
}

static bool systemd_configure(void *output, struct failure *failure)
{
	struct notifier *notifier = output;

	(void) failure;
	if (notifier->monitor->mode != MONITOR_LIVE || !g_getenv("NOTIFY_SOCKET"))
		return true;
	if (!notifier->active)
		activate(notifier);
	if (notifier->ready) {
		g_autofree char *message = g_strdup_printf("RELOADING=1\nMONOTONIC_USEC=%" PRId64,
							   g_get_monotonic_time());

		notify(message);
	}
	notifier->ready = false;
	ev_timer_start(notifier->monitor->loop, &notifier->readiness);
	return true;
}

/* It holds nothing back, but being asked is the first sign that the program is on its way out. */
static size_t systemd_backlog(void *output)
{
	struct notifier *notifier = output;

	if (notifier->active && notifier->monitor->stopping && !notifier->stopping) {
		notifier->stopping = true;
		notify("STOPPING=1");
	}
	return 0;
}

static void *systemd_open(struct monitor *monitor)
{
	struct notifier *notifier = g_new0(struct notifier, 1);

	notifier->monitor = monitor;
	ev_timer_init(&notifier->readiness, on_readiness, 0, 0);
	ev_timer_init(&notifier->heartbeat, on_heartbeat, 0, 0);
	notifier->readiness.data = notifier->heartbeat.data = notifier;
	return notifier;
}

static void systemd_close(void *output)
{
	struct notifier *notifier = output;

	ev_timer_stop(notifier->monitor->loop, &notifier->readiness);
	ev_timer_stop(notifier->monitor->loop, &notifier->heartbeat);
	g_free(notifier);
}

const struct output_kind systemd_output = {
	.open = systemd_open,
	.close = systemd_close,
	.configure = systemd_configure,
	.backlog = systemd_backlog,
};
