#include "live/tracer/relay_link.h"

#include <errno.h>
#include <glib.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#define STEP_LIMIT_S 3
#define COMMAND_VERSION 5
#define PROTOCOL_MAJOR 2
#define PROTOCOL_MINOR 11

static void set_limits(int link)
{
	/* A relay whose machine has vanished is given up after 20 s. */
	static const int options[][3] = {
		{ SOL_SOCKET, SO_KEEPALIVE, 1 },
		{ IPPROTO_TCP, TCP_KEEPIDLE, 5 },
		{ IPPROTO_TCP, TCP_KEEPINTVL, 3 },
		{ IPPROTO_TCP, TCP_KEEPCNT, 5 },
	};
	const struct timeval limit = { .tv_sec = STEP_LIMIT_S };

	for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
		setsockopt(link, options[i][0], options[i][1], &options[i][2], sizeof(int));
	setsockopt(link, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
	setsockopt(link, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
}

/* Returns a descriptor, or -1 with the last address's error in `*error`. */
static int connect_to_any(const struct addrinfo *addresses, int *error)
{
	for (const struct addrinfo *address = addresses; address; address = address->ai_next) {
		const int link = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

		if (link < 0) {
			*error = errno;
			continue;
		}
		set_limits(link);
		if (connect(link, address->ai_addr, address->ai_addrlen) == 0)
			return link;
		*error = errno == EINPROGRESS ? ETIMEDOUT : errno;
		close(link);
	}
	return -1;
}

int64_t relay_link_ping(int link)
{
	/* Versions: a circuit id and a payload size of 64 bits each, a command, its version, the
	 * payload. */
	const uint32_t request[] = {
		0,
		0,
		0,
		htonl(8),
		htonl(COMMAND_VERSION),
		0,
		htonl(PROTOCOL_MAJOR),
		htonl(PROTOCOL_MINOR),
	};
	uint32_t reply[2];
	const int64_t sent_at = g_get_monotonic_time();

	if (send(link, request, sizeof(request), MSG_NOSIGNAL) != sizeof(request) ||
	    recv(link, reply, sizeof(reply), MSG_WAITALL) != sizeof(reply) ||
	    ntohl(reply[0]) != PROTOCOL_MAJOR)
		return -1;
	return g_get_monotonic_time() - sent_at;
}

int relay_link_open(const struct relay_address *control, bool *absent, struct failure *failure)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *addresses;
	char port[8];

	g_snprintf(port, sizeof(port), "%u", control->port);

	int error = getaddrinfo(control->name, port, &hints, &addresses);

	*absent = false;
	if (error) {
		failure_set(failure, "cannot find the relay %s: %s; check its name", control->name,
			    gai_strerror(error));
		return -1;
	}

	const int link = connect_to_any(addresses, &error);

	freeaddrinfo(addresses);
	if (link < 0) {
		*absent = error == ECONNREFUSED;
		failure_set(failure,
			    "cannot reach the relay at %s port %s: %s; start lttng-relayd there, "
			    "with its control and data ports open to this host",
			    control->name, port, strerror(error));
		return -1;
	}
	if (relay_link_ping(link) >= 0)
		return link;
	close(link);
	failure_set(failure,
		    "%s port %s does not answer as a relay's control port; check the port, or "
		    "restart lttng-relayd if it has hung",
		    control->name, port);
	return -1;
}
