#include "src/query/server.h"

#include "src/query/questions.h"
#include "src/query/socket.h"
#include "src/util/log.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* At the limit the oldest client is dropped, so that idle ones cannot shut others out. */
#define CLIENT_LIMIT 64
#define REQUEST_LIMIT 4096
#define CLIENT_TIME_LIMIT_S 10.0
#define ACCEPT_PAUSE_S 1.0

/* clang-format off */
static const struct option_row rows[] = {
	{ { "socket", "PATH", "The query socket, or 'none'", 0 },
	  FOR_SERVING | FOR_QUERY, OPTION_TEXT, .offset = offsetof(struct server_settings, socket) },
	{ .uses = 0 },
};
/* clang-format on */

const struct option_group server_options = { rows, .size = sizeof(struct server_settings) };

struct server {
	struct ev_loop *loop;
	const struct alerts *alerts;
	bool configured;
	char *wanted; /* the setting, as it was last followed */
	char *path;   /* NULL unless listening */
	ino_t inode;
	ev_io listener;
	ev_timer pause;
	GQueue clients; /* oldest first */
};

struct client {
	struct server *server;
	ev_io io;
	ev_timer limit;
	char request[REQUEST_LIMIT];
	size_t received;
	char *reply; /* NULL until the request is whole */
	size_t reply_size, sent;
};

static void client_close(struct client *client)
{
	struct ev_loop *loop = client->server->loop;

	ev_io_stop(loop, &client->io);
	ev_timer_stop(loop, &client->limit);
	close(client->io.fd);
	g_queue_remove(&client->server->clients, client);
	g_free(client->reply);
	g_free(client);
}

static void prepare_reply(struct client *client)
{
	struct ev_loop *loop = client->server->loop;
	g_autoptr(json_t) request =
		json_loadb(client->request, client->received, JSON_DISABLE_EOF_CHECK, NULL);
	struct failure failure = { "the request is not a JSON object; send one on a line of at "
				   "most " G_STRINGIFY(REQUEST_LIMIT) " bytes" };
	g_autoptr(json_t) answer =
		json_is_object(request)
			? questions_answer(client->server->alerts, request, &failure)
			: NULL;

	if (!answer)
		answer = json_pack("{si ss so}", "version", RECORD_VERSION, "type", "error",
				   "error", json_text(failure.message));
	client->reply = json_line(answer);
	client->reply_size = strlen(client->reply);
	ev_io_stop(loop, &client->io);
	ev_io_set(&client->io, client->io.fd, EV_WRITE);
	ev_io_start(loop, &client->io);
}

/* Both return false once the client is done with. */
static bool receive(struct client *client)
{
	const ssize_t count = read(client->io.fd, client->request + client->received,
				   REQUEST_LIMIT - client->received);

	if (count < 0)
		return errno == EAGAIN || errno == EINTR;
	client->received += (size_t) count;
	if (count == 0 || client->received == REQUEST_LIMIT ||
	    memchr(client->request, '\n', client->received))
		prepare_reply(client);
	return true;
}

static bool transmit(struct client *client)
{
	const ssize_t count = write(client->io.fd, client->reply + client->sent,
				    client->reply_size - client->sent);

	if (count < 0)
		return errno == EAGAIN || errno == EINTR;
	client->sent += (size_t) count;
	return client->sent < client->reply_size;
}

static void on_client(struct ev_loop *loop, ev_io *io, int events)
{
	struct client *client = io->data;

	(void) loop, (void) events;
	if (!(client->reply ? transmit(client) : receive(client)))
		client_close(client);
}

static void on_client_limit(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void) loop, (void) events;
	client_close(timer->data);
}

static void on_pause_over(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void) events;
	ev_timer_stop(loop, timer);
	ev_io_start(loop, &((struct server *) timer->data)->listener);
}

static void on_connection(struct ev_loop *loop, ev_io *listener, int events)
{
	struct server *server = listener->data;
	const int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	(void) events;
	if (fd < 0) {
		/* Out of descriptors, the listener would stay readable and spin the loop. */
		if (errno == EMFILE || errno == ENFILE) {
			ev_io_stop(loop, listener);
			ev_timer_again(loop, &server->pause);
		}
		return;
	}
	if (server->clients.length == CLIENT_LIMIT)
		client_close(g_queue_peek_head(&server->clients));

	struct client *client = g_new0(struct client, 1);

	client->server = server;
	client->io.data = client->limit.data = client;
	ev_io_init(&client->io, on_client, fd, EV_READ);
	ev_io_start(loop, &client->io);
	ev_timer_init(&client->limit, on_client_limit, CLIENT_TIME_LIMIT_S, 0);
	ev_timer_start(loop, &client->limit);
	g_queue_push_tail(&server->clients, client);
}

/* Removes a socket that a dead watcher left, and nothing else. */
static bool clear_the_way(const struct sockaddr_un *address, struct failure *failure)
{
	const char *path = address->sun_path;
	struct stat status;

	if (lstat(path, &status))
		return true;
	if (!S_ISSOCK(status.st_mode))
		return failure_set(failure, "%s is not a socket; choose another path with --socket",
				   path);

	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	const bool stale = connect(fd, (const struct sockaddr *) address, sizeof(*address)) &&
			   errno == ECONNREFUSED;

	close(fd);
	if (stale)
		unlink(path);
	return stale || failure_set(failure,
				    "the query socket %s is in use by another watcher; choose "
				    "another with --socket",
				    path);
}

static bool start_listening(struct server *server, const char *path, struct failure *failure)
{
	struct sockaddr_un address;
	struct stat status;

	if (!socket_address(path, &address, failure) || !clear_the_way(&address, failure))
		return false;

	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	/* Nobody can connect before listen(), so the mode is never too wide. */
	if (bind(fd, (const struct sockaddr *) &address, sizeof(address)) || chmod(path, 0660) ||
	    lstat(path, &status) || listen(fd, CLIENT_LIMIT)) {
		failure_set(failure, "cannot listen on %s: %s; choose another path with --socket",
			    path, strerror(errno));
		close(fd);
		return false;
	}
	server->path = g_strdup(path);
	server->inode = status.st_ino;
	ev_io_set(&server->listener, fd, EV_READ);
	ev_io_start(server->loop, &server->listener);
	log_verbose("answering queries on %s", path);
	return true;
}

static void stop_listening(struct server *server)
{
	struct stat status;

	if (!server->path)
		return;
	ev_io_stop(server->loop, &server->listener);
	ev_timer_stop(server->loop, &server->pause);
	if (!lstat(server->path, &status) && status.st_ino == server->inode)
		unlink(server->path);
	close(server->listener.fd);
	g_clear_pointer(&server->path, g_free);
}

/* A watcher is still of use without queries, so trouble with the default path only warns. */
static void listen_by_default(struct server *server)
{
	g_autofree char *path = socket_default_path();
	g_autofree char *directory = g_path_get_dirname(path);
	struct failure failure;
	struct stat status;

	mkdir(directory, 0750);
	if (!lstat(directory, &status) && status.st_uid != geteuid() && geteuid() != 0)
		log_warning("%s is another user's, so queries are off; choose a path with --socket",
			    directory);
	else if (!start_listening(server, path, &failure))
		log_warning("carrying on without queries: %s", failure.message);
}

bool server_configure(struct server *server, const struct server_settings *settings,
		      struct failure *failure)
{
	const char *wanted = settings->socket;

	if (server->configured && !g_strcmp0(wanted, server->wanted))
		return true;
	stop_listening(server);
	g_free(server->wanted);
	server->wanted = g_strdup(wanted);
	server->configured = true;
	if (!wanted)
		listen_by_default(server);
	else if (strcmp(wanted, "none") != 0)
		server->configured = start_listening(server, wanted, failure);
	return server->configured;
}

struct server *server_new(struct ev_loop *loop, const struct alerts *alerts)
{
	struct server *server = g_new0(struct server, 1);

	server->loop = loop;
	server->alerts = alerts;
	ev_init(&server->listener, on_connection);
	ev_timer_init(&server->pause, on_pause_over, 0, ACCEPT_PAUSE_S);
	server->listener.data = server->pause.data = server;
	return server;
}

void server_free(struct server *server)
{
	if (!server)
		return;
	while (server->clients.length)
		client_close(g_queue_peek_head(&server->clients));
	stop_listening(server);
	g_free(server->wanted);
	g_free(server);
}
