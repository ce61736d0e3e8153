/* A blocking TCP connection to a relay, on which every wait has a limit. */
#ifndef LIVE_REPLAY_CHANNEL_H
#define LIVE_REPLAY_CHANNEL_H

#include "live/relay/url.h"

#include <stddef.h>

/* The caller sets the first four members, and `fd` to -1. */
struct channel {
	struct relay_address address;
	const char *role; /* "control" or "data", for messages */
	int stop_fd;	  /* once this is readable, waits are cut to a moment; -1 for none */
	int patience_s;	  /* how long the relay may be silent */
	int fd;
};

bool channel_connect(struct channel *channel, struct failure *failure);
bool channel_send(const struct channel *channel, const void *data, size_t size,
		  struct failure *failure);
bool channel_receive(const struct channel *channel, void *data, size_t size,
		     struct failure *failure);
void channel_close(struct channel *channel);

/* Describes a problem with the relay at this port, and returns false. */
bool channel_fail(const struct channel *channel, const char *problem, struct failure *failure);

#endif
