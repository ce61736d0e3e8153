/* --listen: serves /metrics and /healthz. */
#include "live/system/clock.h"
#include "src/outputs/metrics/exposition.h"
#include "src/outputs/metrics/http_server.h"
#include "src/outputs/metrics/pages.h"
#include "src/util/log.h"

/* The providers keep only so many departed vCPUs, and accounts expire even if nobody scrapes. */
#define UPDATE_PERIOD_S 5.0

struct listener {
	struct monitor *monitor;
	char *address; /* NULL, like `server`, while nothing is served */
	struct http_server *server;
	struct ledger *ledger;
	ev_timer update;
};

static void on_update(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct listener *listener = timer->data;

	(void) loop;
	(void) events;
	ledger_update(listener->ledger, listener->monitor->sessions, clock_monotonic_s());
}

static void answer(void *context, const char *path, struct http_reply *reply)
{
	struct listener *listener = context;

	if (!strcmp(path, "/metrics")) {
		ledger_update(listener->ledger, listener->monitor->sessions, clock_monotonic_s());
		page_host_metrics(reply->body, listener->ledger);
		page_watcher_metrics(reply->body, listener->monitor, listener->ledger);
		reply->type = EXPOSITION_TYPE;
	} else if (strcmp(path, "/healthz") != 0) {
		g_string_append(reply->body, "schedwatch serves /metrics and /healthz\n");
		reply->status = strcmp(path, "/") ? 404 : 200;
	} else if (page_health(reply->body, listener->monitor)) {
		g_string_append(reply->body, "ok\n");
	} else {
		reply->status = 503;
	}
}

static void stop_serving(struct listener *listener)
{
	g_clear_pointer(&listener->server, http_server_close);
	g_clear_pointer(&listener->address, g_free);
}

static void stop_counting(struct listener *listener)
{
	ev_timer_stop(listener->monitor->loop, &listener->update);
	g_clear_pointer(&listener->ledger, ledger_free);
}

/* The old socket goes first, since the new one may want its port. The counters stay. */
static bool listen_configure(void *output, struct failure *failure)
{
	struct listener *listener = output;
	struct monitor *monitor = listener->monitor;
	const char *address = monitor->mode == MONITOR_LIVE ? monitor->config->listen : NULL;

	if (!address) {
		stop_serving(listener);
		stop_counting(listener);
		return true;
	}
	if (!g_strcmp0(address, listener->address))
		return true;
	stop_serving(listener);
	listener->server = http_server_open(monitor->loop, address, answer, listener, failure);
	if (!listener->server)
		return false;
	listener->address = g_strdup(address);
	if (!listener->ledger)
		listener->ledger = ledger_new();
	ev_timer_again(monitor->loop, &listener->update);
	log_verbose("serving /metrics and /healthz on %s", address);
	return true;
}

static void listen_advance(void *output, const struct session *session, bool ending)
{
	struct listener *listener = output;

	if (ending && listener->ledger)
		ledger_end_session(listener->ledger, session, clock_monotonic_s());
}

static void *listen_open(struct monitor *monitor)
{
	struct listener *listener = g_new0(struct listener, 1);

	listener->monitor = monitor;
	ev_timer_init(&listener->update, on_update, 0, UPDATE_PERIOD_S);
	listener->update.data = listener;
	return listener;
}

static void listen_close(void *output)
{
	stop_serving(output);
	stop_counting(output);
	g_free(output);
}

const struct output_kind listen_output = {
	.open = listen_open,
	.close = listen_close,
	.configure = listen_configure,
	.advance = listen_advance,
};
