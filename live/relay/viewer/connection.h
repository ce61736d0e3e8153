/* A connection to a relay's live port, with many requests in flight. */
#pragma once

#include "live/relay/viewer/protocol.h"

#include <ev.h>

/* Called from the loop. `settled` and `failed` may close the connection. */
struct connection_sink {
	/* In the order of the requests. */
	void (*replied)(void *context, const struct viewer_request *request,
			const struct viewer_reply *reply);
	/* After the replies that came together. It must flush or close. May be NULL. */
	void (*settled)(void *context);
	/* The last call. */
	void (*failed)(void *context, const struct failure *failure);
	void *context;
};

struct connection;

/* Connects and greets the relay, and fails if it ever owes an answer for `patience` seconds. */
struct connection *connection_open(struct ev_loop *loop, const struct relay_address *relay,
				   double patience, const struct connection_sink *sink);
void connection_close(struct connection *self);

/* Queues a request, at any time. It leaves with the next flush, or with the greeting. */
void connection_send(struct connection *self, const struct viewer_request *request);
void connection_flush(struct connection *self);

/* The shortest so far, in seconds; 0 if there was none. Accepts NULL. */
double connection_round_trip(const struct connection *self);
/* Whether that is so long that it limits what can be read. */
bool connection_is_distant(const struct connection *self);
