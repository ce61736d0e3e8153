/* Tells systemd that a watcher is ready, reloading, alive and stopping. */
#include "src/monitor.h"
#include "src/util/library.h"
#include "src/util/log.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>

#define BEATS_PER_WATCHDOG_PERIOD 3

#define SD_FUNCTIONS(X) \
	X(sd_, notify)  \
	X(sd_, watchdog_enabled)

struct notifier {
	struct {
		SD_FUNCTIONS(LIBRARY_MEMBER)
	} sd;
	struct monitor *monitor;
	bool active; /* systemd is listening, and `sd` is loaded */
	bool ready, stopping;
	/* Both run on the loop, so that they vouch for it. */
	ev_timer readiness, heartbeat;
};

static void notify(const struct notifier *notifier, const char *message)
{
	const int result = notifier->sd.notify(0, message);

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
	notify(notifier, "READY=1");
}

static void on_heartbeat(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void) loop;
	(void) events;
	notify(timer->data, "WATCHDOG=1");
}

static bool activate(struct notifier *notifier, struct failure *failure)
{
	static const char *const names[] = { SD_FUNCTIONS(LIBRARY_NAME) NULL };
	uint64_t period_us;

	if (!library_load("libsystemd.so.0", "libsystemd0", names, &notifier->sd, failure))
		return false;
	if (notifier->sd.watchdog_enabled(0, &period_us) > 0) {
		notifier->heartbeat.repeat = (double) period_us / 1e6 / BEATS_PER_WATCHDOG_PERIOD;
		ev_timer_again(notifier->monitor->loop, &notifier->heartbeat);
	}
	notifier->active = true;
	return true;
}

static bool systemd_configure(void *output, struct failure *failure)
{
	struct notifier *notifier = output;

	if (notifier->monitor->mode != MONITOR_LIVE || !g_getenv("NOTIFY_SOCKET"))
		return true;
	if (!notifier->active && !activate(notifier, failure))
		return false;
	if (notifier->ready) {
		g_autofree char *message = g_strdup_printf("RELOADING=1\nMONOTONIC_USEC=%" PRId64,
							   g_get_monotonic_time());

		notify(notifier, message);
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
		notify(notifier, "STOPPING=1");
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
