#include "src/outputs/metrics/listen.h"

#include "live/system/clock.h"
#include "src/outputs/metrics/exposition.h"
#include "src/outputs/metrics/http_server.h"
#include "src/outputs/metrics/pages.h"
#include "src/util/log.h"

/* The providers keep only so many departed vCPUs, and accounts expire even if nobody scrapes. */
#define UPDATE_PERIOD_S 5.0
#define HTTP_NOT_FOUND 404
#define HTTP_UNAVAILABLE 503

struct listener {
	struct runtime *runtime;
	const struct alerts *alerts;
	char *address; /* NULL, like `server`, while nothing is served */
	struct http_server *server;
	struct ledger *ledger;
	ev_timer update;
};

static void answer(void *context, const char *path, struct http_reply *reply)
{
	struct listener *listener = context;

	if (!strcmp(path, "/metrics")) {
		ledger_update(listener->ledger, listener->alerts->scopes, clock_monotonic_s());
		page_host_metrics(reply->body, listener->ledger);
		page_watcher_metrics(reply->body, listener->alerts, listener->ledger);
		reply->type = EXPOSITION_TYPE;
	} else if (strcmp(path, "/healthz") != 0) {
		g_string_append(reply->body, "schedwatch serves /metrics and /healthz\n");
		if (strcmp(path, "/") != 0)
			reply->status = HTTP_NOT_FOUND;
	} else if (page_health(reply->body, listener->alerts)) {
		g_string_append(reply->body, "ok\n");
	} else {
		reply->status = HTTP_UNAVAILABLE;
	}
}

static void on_update(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct listener *listener = timer->data;

	(void) loop, (void) events;
	ledger_update(listener->ledger, listener->alerts->scopes, clock_monotonic_s());
}

static void stop_serving(struct listener *listener)
{
	g_clear_pointer(&listener->server, http_server_close);
	g_clear_pointer(&listener->address, g_free);
}

static void listen_close(void *self)
{
	struct listener *listener = self;

	stop_serving(listener);
	ev_timer_stop(listener->runtime->loop, &listener->update);
	g_clear_pointer(&listener->ledger, ledger_free);
}

/* The old socket goes first, since the new one may want its port. The counters stay. */
static bool listen_configure(void *self, const void *values, struct failure *failure)
{
	struct listener *listener = self;
	const struct listen_settings *settings = values;
	const struct runtime *runtime = listener->runtime;
	const char *address = runtime->live ? settings->address : NULL;

	if (!address) {
		listen_close(listener);
		return true;
	}
	if (!g_strcmp0(address, listener->address))
		return true;
	stop_serving(listener);
	listener->server = http_server_open(runtime->loop, address, answer, listener, failure);
	if (!listener->server)
		return false;
	listener->address = g_strdup(address);
	if (!listener->ledger)
		listener->ledger = ledger_new();
	ev_timer_again(runtime->loop, &listener->update);
	log_verbose("serving /metrics and /healthz on %s", address);
	return true;
}

static void listen_end_session(void *self, const struct view *view)
{
	struct listener *listener = self;

	if (listener->ledger)
		ledger_end_session(listener->ledger, view, clock_monotonic_s());
}

static void listen_open(void *self, const struct output_context *context)
{
	struct listener *listener = self;

	listener->runtime = context->runtime;
	listener->alerts = context->alerts;
	ev_timer_init(&listener->update, on_update, 0, UPDATE_PERIOD_S);
	listener->update.data = listener;
}

/* clang-format off */
static const struct option_row rows[] = {
	{ { "listen", "[ADDRESS:]PORT", "Serve /metrics and /healthz, on loopback by default", 0 },
	  FOR_SERVING, OPTION_TEXT, offsetof(struct listen_settings, address), .check = http_address_check },
	{ .uses = 0 },
};
/* clang-format on */

const struct output_kind listen_output = {
	.options = { rows, .size = sizeof(struct listen_settings) },
	.size = sizeof(struct listener),
	.open = listen_open,
	.close = listen_close,
	.configure = listen_configure,
	.session_ending = listen_end_session,
};
