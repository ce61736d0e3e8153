/* A read-only HTTP server: libmicrohttpd, driven by the libev loop. */
#pragma once

#include "live/system/failure.h"

#include <ev.h>
#include <glib.h>

/* Whether it is [ADDRESS:]PORT. With no address, that means loopback. Never looks a name up. */
bool http_address_check(const char *text, struct failure *failure);

struct http_reply {
	unsigned status;  /* 200 unless it is changed */
	const char *type; /* plain text unless it is changed */
	GBytes *body;	  /* a reference, for the server */
};

/* Answers a GET or a HEAD. With no body, it is asked again at http_server_retry(). */
typedef void http_handler(void *context, const char *path, bool has_waited,
			  struct http_reply *reply);

struct http_server;

/* `address` is as for http_address_check(). Returns NULL on failure. */
struct http_server *http_server_open(struct ev_loop *loop, const char *address,
				     http_handler *handler, void *context, struct failure *failure);
void http_server_close(struct http_server *server);

void http_server_retry(struct http_server *server);
