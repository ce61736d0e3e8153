/* The watcher's side of the query socket. */
#pragma once

#include "src/alerts/alert.h"

struct server_settings {
	char *socket; /* a path, or "none"; NULL for the default */
};

extern const struct option_group server_options;

struct server;

/* It listens once it has been configured. */
struct server *server_new(struct ev_loop *loop, const struct alerts *alerts);
bool server_configure(struct server *server, const struct server_settings *settings,
		      struct failure *failure);
void server_free(struct server *server);
