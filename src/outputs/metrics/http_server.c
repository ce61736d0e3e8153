#include "src/outputs/metrics/http_server.h"

#include "live/system/library.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <unistd.h>

/* A connection carries one request, and has this long for it and its answer. */
#define EXCHANGE_LIMIT_S 10.0
#define REQUEST_BYTES_LIMIT (32 << 10)
#define CONNECTION_LIMIT 128
/* At that limit the oldest has only this long, so that /healthz gets its turn. */
#define CROWDED_EXCHANGE_LIMIT_S 0.25

/* clang-format off */
#define LIBMHD_FUNCTIONS(X) \
	X(MHD_add_response_header) X(MHD_create_response_from_buffer_with_free_callback_cls) \
	X(MHD_destroy_response) X(MHD_get_connection_info) X(MHD_get_daemon_info) \
	X(MHD_get_timeout) X(MHD_queue_response) X(MHD_resume_connection) X(MHD_run) \
	X(MHD_start_daemon) X(MHD_stop_daemon) X(MHD_suspend_connection)
/* clang-format on */
DEFINE_LIBRARY(libmhd, MICROHTTPD_SONAME, LIBMHD_FUNCTIONS)

struct http_server {
	struct ev_loop *loop;
	http_handler *handler;
	void *context;
	struct MHD_Daemon *daemon;
	ev_io ready;
	ev_timer due;
	GQueue clients;		       /* oldest first */
	bool client_came, client_left; /* in the latest run */
};

typedef struct addrinfo addrinfo;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(addrinfo, freeaddrinfo)

struct client {
	struct MHD_Connection *connection;
	ev_tstamp came_at;
	ev_timer deadline;
	bool waits, has_waited;
};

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

bool http_address_check(const char *text, struct failure *failure)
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
	struct MHD_Connection *connection = ((const struct client *) timer->data)->connection;

	(void) loop, (void) events;
	shutdown(libmhd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)
			 ->connect_fd,
		 SHUT_RDWR);
}

static void allow(const struct http_server *server, struct client *client, double seconds)
{
	ev_timer_stop(server->loop, &client->deadline);
	ev_timer_set(&client->deadline, client->came_at + seconds - ev_now(server->loop), 0);
	ev_timer_start(server->loop, &client->deadline);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **slot,
			  enum MHD_ConnectionNotificationCode change)
{
	struct http_server *server = context;
	struct client *client = *slot;

	if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
		ev_timer_stop(server->loop, &client->deadline);
		g_queue_remove(&server->clients, client);
		g_free(client);
		server->client_left = true;
		return;
	}
	*slot = client = g_new0(struct client, 1);
	server->client_came = true;
	client->connection = connection;
	client->came_at = ev_now(server->loop);
	ev_init(&client->deadline, on_deadline);
	client->deadline.data = client;
	allow(server, client, EXCHANGE_LIMIT_S);
	g_queue_push_tail(&server->clients, client);
	if (server->clients.length == CONNECTION_LIMIT)
		allow(server, server->clients.head->data, CROWDED_EXCHANGE_LIMIT_S);
}

static void release_body(void *body)
{
	g_bytes_unref(body);
}

/* Takes the body over. Clients of one page share its bytes. */
static enum MHD_Result send_reply(struct MHD_Connection *connection, const struct http_reply *reply)
{
	struct MHD_Response *response =
		libmhd.MHD_create_response_from_buffer_with_free_callback_cls(
			g_bytes_get_size(reply->body), (void *) g_bytes_get_data(reply->body, NULL),
			release_body, reply->body);

	if (!response) {
		g_bytes_unref(reply->body);
		return MHD_NO;
	}
	libmhd.MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, reply->type);
	libmhd.MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");

	const enum MHD_Result result =
		libmhd.MHD_queue_response(connection, reply->status, response);

	libmhd.MHD_destroy_response(response);
	return result;
}

/* Answering before the request's body has been read also closes the connection afterwards. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
				  const char *path, const char *method, const char *version,
				  /* NOLINTNEXTLINE(readability-non-const-parameter) */
				  const char *upload, size_t *upload_size, void **request)
{
	const bool reads =
		!strcmp(method, MHD_HTTP_METHOD_GET) || !strcmp(method, MHD_HTTP_METHOD_HEAD);
	const struct http_server *server = context;
	struct client *client =
		libmhd.MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;
	struct http_reply reply = { MHD_HTTP_OK, "text/plain; charset=utf-8", NULL };

	(void) version, (void) upload, (void) upload_size, (void) request;
	if (reads)
		server->handler(server->context, path, client->has_waited, &reply);
	else
		reply = (struct http_reply){ MHD_HTTP_METHOD_NOT_ALLOWED, reply.type,
					     g_bytes_new(NULL, 0) };
	if (reply.body)
		return send_reply(connection, &reply);
	client->waits = client->has_waited = true;
	libmhd.MHD_suspend_connection(connection);
	return MHD_YES;
}

/*
 * A new client's request is read only in the run after it came, which need not wait for the next
 * turn. A daemon that was full looks at its listening socket again only in the run after a close.
 */
static void run_daemon(struct http_server *server)
{
	MHD_UNSIGNED_LONG_LONG ms = 0;

	server->client_came = server->client_left = false;
	libmhd.MHD_run(server->daemon);
	if (server->client_came)
		libmhd.MHD_run(server->daemon);
	ev_timer_stop(server->loop, &server->due);
	if (!server->client_left && libmhd.MHD_get_timeout(server->daemon, &ms) == MHD_NO)
		return;
	ev_timer_set(&server->due, (double) ms / 1e3, 0);
	ev_timer_start(server->loop, &server->due);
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

struct http_server *http_server_open(struct ev_loop *loop, const char *address,
				     http_handler *handler, void *context, struct failure *failure)
{
	const int fd = load_libmhd(failure) ? open_socket(address, failure) : -1;

	if (fd < 0)
		return NULL;

	struct http_server *server = g_new(struct http_server, 1);

	*server = (struct http_server){ loop, handler, .context = context };
	/* clang-format off */
	server->daemon = libmhd.MHD_start_daemon(
		MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, server,
		MHD_OPTION_LISTEN_SOCKET, fd,
		MHD_OPTION_NOTIFY_CONNECTION, on_connection, server,
		MHD_OPTION_CONNECTION_LIMIT, (unsigned) CONNECTION_LIMIT,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t) REQUEST_BYTES_LIMIT,
		MHD_OPTION_END);
	/* clang-format on */
	if (!server->daemon) {
		failure_set(failure, "cannot serve HTTP on %s: %s; raise the limit on open files",
			    address, strerror(errno));
		g_free(server);
		return NULL;
	}

	const int epoll =
		libmhd.MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;

	ev_io_init(&server->ready, on_ready, epoll, EV_READ);
	ev_timer_init(&server->due, on_due, 0, 0);
	server->ready.data = server->due.data = server;
	/* Ahead of the sources, whose part of a turn may hold a long tick. */
	ev_set_priority(&server->ready, EV_MAXPRI);
	ev_io_start(loop, &server->ready);
	ev_timer_start(loop, &server->due);
	return server;
}

static void resume_clients(const struct http_server *server)
{
	for (const GList *link = server->clients.head; link; link = link->next) {
		struct client *client = link->data;

		if (client->waits)
			libmhd.MHD_resume_connection(client->connection);
		client->waits = false;
	}
}

void http_server_retry(struct http_server *server)
{
	resume_clients(server);
	run_daemon(server);
}

void http_server_close(struct http_server *server)
{
	resume_clients(server);
	ev_io_stop(server->loop, &server->ready);
	ev_timer_stop(server->loop, &server->due);
	libmhd.MHD_stop_daemon(server->daemon);
	g_free(server);
}
