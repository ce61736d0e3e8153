/*
 * An idle connection to a relay's control port. LTTng does not tell a traced host that its relay
 * has gone; this connection does, by closing, and needs no port that tracing does not.
 */
#ifndef LIVE_TRACER_RELAY_LINK_H
#define LIVE_TRACER_RELAY_LINK_H

#include "live/relay/url.h"

/*
 * Connects, and checks that a relay answers. Blocks, for 3 s at most in each step but the name
 * lookup. Returns a descriptor that turns readable when the relay is lost, or -1 with `*absent`
 * telling whether nothing listens there.
 */
int relay_link_open(const struct relay_address *control, bool *absent, struct failure *failure);

/* Returns the microseconds that the relay takes to answer, or -1 if it does not. */
int64_t relay_link_ping(int link);

#endif
