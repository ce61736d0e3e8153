#include "src/outputs/metrics/listen.h"

#include "live/system/clock.h"
#include "live/system/worker.h"
#include "src/outputs/metrics/exposition.h"
#include "src/outputs/metrics/http_server.h"
#include "src/outputs/metrics/pages.h"
#include "src/util/log.h"

/* Accounts expire even if nobody scrapes. */
#define UPDATE_PERIOD_S 5.0
/* A page is served again for a time by its size, which bounds both CPU and what slow clients hold.
 */
#define PAGE_BYTES_PER_S ((double) (16 << 20))
#define HTTP_NOT_FOUND 404
#define HTTP_UNAVAILABLE 503

struct listener {
	struct runtime *runtime;
	const struct alerts *alerts;
	char *address; /* NULL, like `server`, while nothing is served */
	struct http_server *server;
	struct ledger *ledger;
	ev_timer update;
	struct worker *worker;
	GBytes *page;	/* the latest, or NULL */
	double page_at; /* when its figures were taken */
};

struct writing {
	struct job job;
	struct listener *listener; /* only for the loop */
	struct statement *statement;
	GString *text;
};

static void write_page(struct job *job)
{
	struct writing *writing = (struct writing *) job;

	page_host_metrics(writing->text, writing->statement);
	g_clear_pointer(&writing->statement, statement_free);
}

static void publish_page(struct job *job)
{
	struct writing *writing = (struct writing *) job;
	struct listener *listener = writing->listener;

	listener->page = g_string_free_to_bytes(g_steal_pointer(&writing->text));
	if (listener->server)
		http_server_retry(listener->server);
}

static void release_writing(struct job *job)
{
	struct writing *writing = (struct writing *) job;

	g_clear_pointer(&writing->statement, statement_free);
	if (writing->text)
		g_string_free(writing->text, TRUE);
	g_free(writing);
}

static void begin_page(struct listener *listener)
{
	struct writing *writing = g_new(struct writing, 1);

	g_clear_pointer(&listener->page, g_bytes_unref);
	listener->page_at = clock_monotonic_s();
	ledger_update(listener->ledger, listener->alerts->scopes, listener->page_at);
	ev_timer_again(listener->runtime->loop, &listener->update);
	*writing = (struct writing){ { write_page, publish_page, release_writing },
				     listener,
				     statement_new(listener->ledger),
				     g_string_new(NULL) };
	page_watcher_metrics(writing->text, listener->alerts, listener->ledger);
	worker_submit(listener->worker, &writing->job);
}

/* NULL while one is being written. */
static GBytes *get_page(struct listener *listener, bool has_waited)
{
	if (listener->page &&
	    (has_waited || clock_monotonic_s() - listener->page_at <
				   (double) g_bytes_get_size(listener->page) / PAGE_BYTES_PER_S))
		return g_bytes_ref(listener->page);
	if (listener->page || !worker_backlog(listener->worker))
		begin_page(listener);
	return NULL;
}

static void answer(void *context, const char *path, bool has_waited, struct http_reply *reply)
{
	struct listener *listener = context;

	if (!strcmp(path, "/metrics")) {
		reply->type = EXPOSITION_TYPE;
		reply->body = get_page(listener, has_waited);
		return;
	}

	GString *body = g_string_new(NULL);

	if (strcmp(path, "/healthz") != 0) {
		g_string_append(body, "schedwatch serves /metrics and /healthz\n");
		if (strcmp(path, "/") != 0)
			reply->status = HTTP_NOT_FOUND;
	} else if (page_health(body, listener->alerts)) {
		g_string_append(body, "ok\n");
	} else {
		reply->status = HTTP_UNAVAILABLE;
	}
	reply->body = g_string_free_to_bytes(body);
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
	g_clear_pointer(&listener->worker, worker_close);
	g_clear_pointer(&listener->page, g_bytes_unref);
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
	if (!listener->worker &&
	    !(listener->worker = worker_open(runtime->loop, "metrics", failure)))
		return false;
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

static void listen_advance(void *self, const struct view *view)
{
	struct listener *listener = self;

	if (listener->ledger)
		ledger_take_departed(listener->ledger, view, clock_monotonic_s());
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
	.advance = listen_advance,
	.session_ending = listen_end_session,
};
