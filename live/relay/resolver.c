#include "live/relay/resolver.h"

#include <stdio.h>

int resolver_look_up(const struct relay_address *relay, int flags, struct addrinfo **addresses)
{
	const struct addrinfo hints = { .ai_flags = flags | AI_NUMERICSERV,
					.ai_socktype = SOCK_STREAM };
	char port[8];

	snprintf(port, sizeof(port), "%u", relay->port);
	return getaddrinfo(relay->name, port, &hints, addresses);
}
