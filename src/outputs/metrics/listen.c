/* --listen: serves /metrics and /healthz. */
#include "live/system/clock.h"
#include "src/outputs/metrics/exposition.h"
#include "src/outputs/metrics/pages.h"
#include "src/outputs/output.h"
#include "src/util/log.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <unistd.h>

/* The providers keep only so many departed vCPUs, and accounts expire even if nobody scrapes. */
#define UPDATE_PERIOD_S 5.0
/* A connection carries one request, and has this long for it and its answer. */
#define EXCHANGE_LIMIT_S 10.0
#define REQUEST_BYTES_LIMIT (32 << 10)
#define CONNECTION_LIMIT 64 /* further clients wait their turn */

struct listener {
	struct runtime *runtime;
	const struct alerts *alerts;
	char *address; /* NULL, like `daemon`, while nothing is served */
	struct MHD_Daemon *daemon;
	ev_io ready;
	ev_timer due;
	bool client_left;
	struct ledger *ledger;
	ev_timer update;
};

typedef struct addrinfo addrinfo;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(addrinfo, freeaddrinfo)

struct client {
	int socket;
	ev_timer deadline;
};

/* [ADDRESS:]PORT, on loopback if there is no address. Never looks a name up. */
static bool parse_address(const char *text, struct addrinfo **found, struct failure *failure)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
					.ai_socktype = SOCK_STREAM };
	const char *colon = strrchr(text, ':');
	const char *port = colon ? colon + 1 : text;
	const size_t length = colon ? (size_t) (colon - text) : 0;
	const bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';
	g_autofree char *host =
		bracketed ? g_strndup(text + 1, length - 2) : g_strndup(text, length);
	const bool loopback = !*host || !g_ascii_strcasecmp(host, "localhost");

	if (!g_ascii_string_to_unsigned(port, 10, 1, UINT16_MAX, NULL, NULL))
		return failure_set(failure,
				   "'%s' does not end in a port from 1 to 65535; write 9464 or "
				   "0.0.0.0:9464, say",
				   text);
	if ((!bracketed && strchr(host, ':')) ||
	    getaddrinfo(loopback ? "127.0.0.1" : host, port, &hints, found))
		return failure_set(failure,
				   "'%s' is not an IP address; write 0.0.0.0:%s or [::1]:%s, say",
				   host, port, port);
	return true;
}

static bool check_address(const char *text, struct failure *failure)
{
	g_autoptr(addrinfo) address = NULL;

	return parse_address(text, &address, failure);
}

static int open_socket(const char *text, struct failure *failure)
{
	g_autoptr(addrinfo) address = NULL;
	const int on = 1;

	if (!parse_address(text, &address, failure) || !address)
		return -1;

	const int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) &&
	    !bind(fd, address->ai_addr, address->ai_addrlen) && !listen(fd, SOMAXCONN))
		return fd;
	failure_set(failure, "cannot listen on %s: %s; give --listen another %s", text,
		    strerror(errno), errno == EADDRINUSE || errno == EACCES ? "port" : "address");
	if (fd >= 0)
		close(fd);
	return -1;
}

/* The library's own time-out starts again at each byte, so a trickle would never meet it. */
static void on_deadline(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void) loop, (void) events;
	shutdown(((const struct client *) timer->data)->socket, SHUT_RDWR);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
			  enum MHD_ConnectionNotificationCode change)
{
	struct listener *listener = context;
	struct client *client = *slot;

	if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
		ev_timer_stop(listener->runtime->loop, &client->deadline);
		g_free(client);
		listener->client_left = true;
		return;
	}
	*slot = client = g_new0(struct client, 1);
	client->socket =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	ev_timer_init(&client->deadline, on_deadline, 0, EXCHANGE_LIMIT_S);
	client->deadline.data = client;
	ev_timer_again(listener->runtime->loop, &client->deadline);
}

/* Returns the status. */
static unsigned answer(struct listener *listener, const char *path, GString *body,
		       const char **type)
{
	if (!strcmp(path, "/metrics")) {
		ledger_update(listener->ledger, listener->alerts->scopes, clock_monotonic_s());
		page_host_metrics(body, listener->ledger);
		page_watcher_metrics(body, listener->alerts, listener->ledger);
		*type = EXPOSITION_TYPE;
		return MHD_HTTP_OK;
	}
	if (strcmp(path, "/healthz") != 0) {
		g_string_append(body, "schedwatch serves /metrics and /healthz\n");
		return strcmp(path, "/") ? MHD_HTTP_NOT_FOUND : MHD_HTTP_OK;
	}
	if (!page_health(body, listener->alerts))
		return MHD_HTTP_SERVICE_UNAVAILABLE;
	g_string_append(body, "ok\n");
	return MHD_HTTP_OK;
}

/* Answering before the request's body has been read also closes the connection afterwards. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  /* NOLINTNEXTLINE(readability-non-const-parameter) */
				  const char *upload, size_t *upload_size, void **request)
{
	const bool reads =
		!strcmp(method, MHD_HTTP_METHOD_GET) || !strcmp(method, MHD_HTTP_METHOD_HEAD);
	const char *type = "text/plain; charset=utf-8";
	g_autoptr(GString) body = g_string_new(NULL);
	const unsigned status =
		reads ? answer(context, path, body, &type) : MHD_HTTP_METHOD_NOT_ALLOWED;
	struct MHD_Response *response =
		MHD_create_response_from_buffer(body->len, body->str, MHD_RESPMEM_MUST_COPY);

	(void) version, (void) upload, (void) upload_size, (void) request;
	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");

	const enum MHD_Result result = MHD_queue_response(connection, status, response);

	MHD_destroy_response(response);
	return result;
}

/* A daemon that was full looks at its listening socket again only in the run after a close. */
static void run_daemon(struct listener *listener)
{
	MHD_UNSIGNED_LONG_LONG ms = 0;

	listener->client_left = false;
	MHD_run(listener->daemon);
	ev_timer_stop(listener->runtime->loop, &listener->due);
	if (!listener->client_left && MHD_get_timeout(listener->daemon, &ms) == MHD_NO)
		return;
	ev_timer_set(&listener->due, (double) ms / 1e3, 0);
	ev_timer_start(listener->runtime->loop, &listener->due);
}

static void on_ready(struct ev_loop *loop, ev_io *io, int events)
{
	(void) loop, (void) events;
	run_daemon(io->data);
}

static void on_due(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void) loop, (void) events;
	run_daemon(timer->data);
}

static void on_update(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct listener *listener = timer->data;

	(void) loop, (void) events;
	ledger_update(listener->ledger, listener->alerts->scopes, clock_monotonic_s());
}

static bool start_serving(struct listener *listener, const char *address, struct failure *failure)
{
	struct ev_loop *loop = listener->runtime->loop;
	const int fd = open_socket(address, failure);

	if (fd < 0)
		return false;
	/* clang-format off */
	listener->daemon = MHD_start_daemon(
		MHD_USE_EPOLL, 0, NULL, NULL, on_request, listener,
		MHD_OPTION_LISTEN_SOCKET, fd,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, listener,
		MHD_OPTION_CONNECTION_LIMIT, (unsigned) CONNECTION_LIMIT,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t) REQUEST_BYTES_LIMIT,
		MHD_OPTION_END);
	/* clang-format on */
	if (!listener->daemon)
		return failure_set(failure,
				   "cannot serve HTTP on %s: %s; raise the limit on open files",
				   address, strerror(errno));

	const int epoll = MHD_get_daemon_info(listener->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;

	ev_io_init(&listener->ready, on_ready, epoll, EV_READ);
	ev_timer_init(&listener->due, on_due, 0, 0);
	ev_io_start(loop, &listener->ready);
	ev_timer_start(loop, &listener->due);
	return true;
}

static void stop_serving(struct listener *listener)
{
	ev_io_stop(listener->runtime->loop, &listener->ready);
	ev_timer_stop(listener->runtime->loop, &listener->due);
	g_clear_pointer(&listener->daemon, MHD_stop_daemon);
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
	if (!start_serving(listener, address, failure))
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
	listener->update.data = listener->ready.data = listener->due.data = listener;
}

/* clang-format off */
static const struct option_row rows[] = {
	{ { "listen", "[ADDRESS:]PORT", "Serve /metrics and /healthz, on loopback by default", 0 },
	  FOR_SERVING, OPTION_TEXT, offsetof(struct listen_settings, address), .check = check_address },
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
