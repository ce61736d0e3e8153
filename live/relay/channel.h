/* A traced host's blocking connection to a relay, on which every wait has a limit. */
#pragma once

#include "live/relay/url.h"

#include <glib.h>

/* The caller sets the first four members, `fd` to -1 and `error` to 0. */
struct channel {
	struct relay_address address;
	const char *role; /* "control" or "data", for messages */
	int stop_fd;	  /* once this is readable, waits are cut to a moment; -1 for none */
	int patience_s;	  /* how long the relay may be silent */
	int fd;
	int error; /* the errno of a failed connect; 0 if the name was not found */
};

bool channel_connect(struct channel *channel, struct failure *failure);
bool channel_send(const struct channel *channel, const void *data, size_t size,
		  struct failure *failure);
bool channel_receive(const struct channel *channel, void *data, size_t size,
		     struct failure *failure);
void channel_close(struct channel *channel);

/* Appends a command for the control port, with its header, to what is to be sent. */
void channel_put_command(GByteArray *out, uint32_t command, const void *body, size_t size);
/* Offers version 2.`*minor` of the protocol, and sets `*minor` to the relay's answer. */
bool channel_greet(const struct channel *channel, uint32_t *minor, struct failure *failure);

/* Describes a problem with the relay at this port, and returns false. */
bool channel_fail(const struct channel *channel, const char *problem, struct failure *failure);
