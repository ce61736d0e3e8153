/* Looks up a relay's addresses. */
#pragma once

#include "live/relay/url.h"

#include <netdb.h>

/* As getaddrinfo(), so it may block for long unless `flags` has AI_NUMERICHOST. */
int resolver_look_up(const struct relay_address *relay, int flags, struct addrinfo **addresses);
