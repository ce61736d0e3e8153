#include "live/relay/channel.h"

#include "live/relay/resolver.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define PROTOCOL_MAJOR 2
#define COMMAND_VERSION 5
/* How long a relay may take over each step once `stop_fd` is readable. */
#define STOPPING_PATIENCE_MS 700

bool channel_fail(const struct channel *channel, const char *problem, struct failure *failure)
{
	return failure_set(failure,
			   "cannot feed the relay at %s, port %u: %s; check that lttng-relayd is "
			   "running there with that as its %s port",
			   channel->address.name, channel->address.port, problem, channel->role);
}

/* False, with errno set, if the socket is not ready in time. */
static bool await(const struct channel *channel, short events)
{
	struct pollfd fds[] = { { channel->fd, events, 0 }, { channel->stop_fd, POLLIN, 0 } };
	int ready = (int) TEMP_FAILURE_RETRY(poll(fds, 2, channel->patience_s * 1000));

	if (ready > 0 && !fds[0].revents)
		ready = (int) TEMP_FAILURE_RETRY(poll(fds, 1, STOPPING_PATIENCE_MS));
	if (!ready)
		errno = ETIMEDOUT;
	return ready > 0;
}

/* Returns 0 or an errno. */
static int connect_to(struct channel *channel, const struct addrinfo *address)
{
	const int on = 1;
	int error = 0;
	socklen_t size = sizeof(error);

	channel->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (channel->fd < 0 || setsockopt(channel->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) ||
	    (connect(channel->fd, address->ai_addr, address->ai_addrlen) && errno != EINPROGRESS) ||
	    !await(channel, POLLOUT) ||
	    getsockopt(channel->fd, SOL_SOCKET, SO_ERROR, &error, &size))
		error = errno;
	if (error)
		channel_close(channel);
	return error;
}

bool channel_connect(struct channel *channel, struct failure *failure)
{
	struct addrinfo *addresses;
	const int error = resolver_look_up(&channel->address, 0, &addresses);

	if (error)
		return failure_set(failure, "cannot find the relay %s: %s; check its name",
				   channel->address.name, gai_strerror(error));
	for (const struct addrinfo *at = addresses; at && channel->fd < 0; at = at->ai_next)
		channel->error = connect_to(channel, at);
	freeaddrinfo(addresses);
	return !channel->error || channel_fail(channel, strerror(channel->error), failure);
}

bool channel_send(const struct channel *channel, const void *data, size_t size,
		  struct failure *failure)
{
	for (size_t done = 0; done < size;) {
		const ssize_t count =
			send(channel->fd, (const char *) data + done, size - done, MSG_NOSIGNAL);

		if (count >= 0)
			done += (size_t) count;
		else if (errno != EAGAIN || !await(channel, POLLOUT))
			return channel_fail(channel, strerror(errno), failure);
	}
	return true;
}

/* The relay holds its next small reply until the last is acknowledged, which could take 40 ms. */
static bool await_reply(const struct channel *channel)
{
	setsockopt(channel->fd, IPPROTO_TCP, TCP_QUICKACK, &(int){ 1 }, sizeof(int));
	return await(channel, POLLIN);
}

bool channel_receive(const struct channel *channel, void *data, size_t size,
		     struct failure *failure)
{
	for (size_t done = 0; done < size;) {
		const ssize_t count = recv(channel->fd, (char *) data + done, size - done, 0);

		if (count > 0)
			done += (size_t) count;
		else if (count == 0)
			return channel_fail(channel, "it hung up", failure);
		else if (errno != EAGAIN || !await_reply(channel))
			return channel_fail(channel, strerror(errno), failure);
	}
	return true;
}

void channel_close(struct channel *channel)
{
	if (channel->fd >= 0)
		close(channel->fd);
	channel->fd = -1;
}

void channel_put_command(GByteArray *out, uint32_t command, const void *body, size_t size)
{
	const struct {
		uint64_t circuit, size;
		uint32_t command, version;
	} header = { 0, GUINT64_TO_BE(size), GUINT32_TO_BE(command), 0 };

	g_byte_array_append(out, (const guint8 *) &header, sizeof(header));
	g_byte_array_append(out, body, (guint) size);
}

bool channel_greet(const struct channel *channel, uint32_t *minor, struct failure *failure)
{
	uint32_t version[] = { htonl(PROTOCOL_MAJOR), htonl(*minor) };
	g_autoptr(GByteArray) request = g_byte_array_new();

	channel_put_command(request, COMMAND_VERSION, version, sizeof(version));
	if (!channel_send(channel, request->data, request->len, failure) ||
	    !channel_receive(channel, version, sizeof(version), failure))
		return false;
	*minor = ntohl(version[1]);
	return ntohl(version[0]) == PROTOCOL_MAJOR ||
	       channel_fail(channel, "it does not answer like a relay", failure);
}
