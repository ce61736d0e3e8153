#include "src/query/socket.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#define SYSTEM_PATH "/run/schedwatch/schedwatch.sock"
#define ANSWER_LIMIT (256 << 20)
#define TIME_LIMIT_S 10

char *socket_default_path(void)
{
	const char *directory = g_getenv("XDG_RUNTIME_DIR");

	if (!g_strcmp0(g_getenv("RUNTIME_DIRECTORY"), "/run/schedwatch"))
		return g_strdup(SYSTEM_PATH);
	if (directory && *directory == '/')
		return g_build_filename(directory, "schedwatch.sock", NULL);
	if (geteuid() == 0)
		return g_strdup(SYSTEM_PATH);
	return g_strdup_printf("/tmp/schedwatch-%u/schedwatch.sock", geteuid());
}

bool socket_address(const char *path, struct sockaddr_un *address, struct failure *failure)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	return g_strlcpy(address->sun_path, path, sizeof(address->sun_path)) <
		       sizeof(address->sun_path) ||
	       failure_set(failure, "%s is too long for a socket; choose a path under %zu bytes",
			   path, sizeof(address->sun_path));
}

static int connect_to(const char *path, struct failure *failure)
{
	const struct timeval limit = { .tv_sec = TIME_LIMIT_S };
	struct sockaddr_un address;

	if (!socket_address(path, &address, failure))
		return -1;

	const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
	if (!connect(fd, (const struct sockaddr *) &address, sizeof(address)))
		return fd;
	failure_set(failure, "cannot reach a watcher at %s: %s; %s", path, strerror(errno),
		    errno == EACCES ? "run this as the watcher's user, or join its group"
				    : "start 'schedwatch watch', or name its socket with --socket");
	close(fd);
	return -1;
}

/* The user's own watcher comes before the system's. */
static int connect_to_default(struct failure *failure)
{
	g_autofree char *path = socket_default_path();
	const int fd = connect_to(path, failure);

	if (fd >= 0 || (access(SYSTEM_PATH, F_OK) && errno != EACCES))
		return fd;
	return connect_to(SYSTEM_PATH, failure);
}

static json_t *exchange(int fd, const json_t *request)
{
	g_autofree char *line = json_line(request);
	g_autoptr(GString) reply = g_string_new(NULL);
	char buffer[16384];
	ssize_t count;

	if (write(fd, line, strlen(line)) < 0)
		return NULL;
	while (reply->len < ANSWER_LIMIT &&
	       ((count = read(fd, buffer, sizeof(buffer))) > 0 || (count < 0 && errno == EINTR)))
		g_string_append_len(reply, buffer, MAX(count, 0));
	return json_loadb(reply->str, reply->len, 0, NULL);
}

json_t *socket_ask(const char *path, const json_t *request, struct failure *failure)
{
	const int fd = path ? connect_to(path, failure) : connect_to_default(failure);

	if (fd < 0)
		return NULL;

	g_autoptr(json_t) answer = exchange(fd, request);

	close(fd);
	if (!strcmp(json_get_text(answer, "type", ""), "answer"))
		return json_incref(answer);
	failure_set(failure, "%s",
		    json_get_text(answer, "error",
				  "the watcher did not answer; check that it is running and not "
				  "stopped"));
	return NULL;
}
