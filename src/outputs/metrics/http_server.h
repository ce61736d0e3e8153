/* A read-only HTTP server: libmicrohttpd, driven by the libev loop. */
#pragma once

#include "live/system/failure.h"

#include <ev.h>
#include <glib.h>
#include <sys/socket.h>

/* Further clients wait their turn. */
#define HTTP_CONNECTION_LIMIT 64

struct http_address {
	struct sockaddr_storage storage;
	socklen_t size;
};

/* [ADDRESS:]PORT, on loopback if there is no address. Never looks a name up. */
bool http_address_parse(const char *text, struct http_address *address, struct failure *failure);

struct http_reply {
	unsigned status;  /* 200 unless it is changed */
	const char *type; /* plain text unless it is changed */
	GString *body;
};

/* Answers a GET or a HEAD. */
typedef void http_handler(void *context, const char *path, struct http_reply *reply);

struct http_server;

struct http_server *http_server_open(struct ev_loop *loop, const char *address,
				     http_handler *handler, void *context, struct failure *failure);
void http_server_close(struct http_server *server);
