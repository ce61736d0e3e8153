#include "live/tracer/relay_link.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#define STEP_LIMIT_S 3
#define PROTOCOL_MINOR 11

int64_t relay_link_ping(const struct channel *link, uint32_t *minor)
{
	const int64_t sent_at = g_get_monotonic_time();
	struct failure ignored;

	*minor = PROTOCOL_MINOR;
	return channel_greet(link, minor, &ignored) ? g_get_monotonic_time() - sent_at : -1;
}

bool relay_link_open(struct channel *link, const struct relay_address *control,
		     struct failure *failure)
{
	/* A relay whose machine has vanished is given up after 20 s. */
	static const int options[][3] = {
		{ SOL_SOCKET, SO_KEEPALIVE, 1 },
		{ IPPROTO_TCP, TCP_KEEPIDLE, 5 },
		{ IPPROTO_TCP, TCP_KEEPINTVL, 3 },
		{ IPPROTO_TCP, TCP_KEEPCNT, 5 },
	};
	uint32_t minor;

	*link = (struct channel){ *control, "control", -1, STEP_LIMIT_S, -1, 0 };
	if (!channel_connect(link, failure)) {
		if (link->error)
			failure_set(failure,
				    "cannot reach the relay at %s port %u: %s; start lttng-relayd "
				    "there, "
				    "with its control and data ports open to this host",
				    control->name, control->port, g_strerror(link->error));
		return false;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
		setsockopt(link->fd, options[i][0], options[i][1], &options[i][2], sizeof(int));
	if (relay_link_ping(link, &minor) >= 0)
		return true;
	channel_close(link);
	return failure_set(
		failure,
		"%s port %u does not answer as a relay's control port; check the port, or "
		"restart lttng-relayd if it has hung",
		control->name, control->port);
}
