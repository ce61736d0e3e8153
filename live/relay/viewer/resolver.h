/* Looks a name up without blocking the caller. */
#ifndef LIVE_RELAY_VIEWER_RESOLVER_H
#define LIVE_RELAY_VIEWER_RESOLVER_H

#include "live/relay/url.h"

#include <sys/socket.h>

#define RESOLVED_ADDRESS_LIMIT 8

struct resolution {
	int error; /* as from getaddrinfo() */
	size_t count;
	struct sockaddr_storage addresses[RESOLVED_ADDRESS_LIMIT];
};

/*
 * Returns a socket on which one struct resolution will arrive, or -1 with errno set. To give up,
 * close it.
 */
int resolver_start(const struct relay_address *relay);

#endif
