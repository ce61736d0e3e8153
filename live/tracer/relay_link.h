/*
 * An idle connection to a relay's control port. LTTng does not tell a traced host that its relay
 * has gone; this connection does, by closing, and needs no port that tracing does not.
 */
#pragma once

#include "live/relay/channel.h"

/*
 * Connects, and checks that a relay answers. Blocks, for 3 s at most in each step but the name
 * lookup. The descriptor turns readable when the relay is lost. If nothing listens there, the
 * link's error is ECONNREFUSED.
 */
bool relay_link_open(struct channel *link, const struct relay_address *control,
		     struct failure *failure);

/*
 * Returns the microseconds that the relay takes to answer, or -1 if it does not. Sets `*minor` to
 * its version, or to an old one.
 */
int64_t relay_link_ping(const struct channel *link, uint32_t *minor);
