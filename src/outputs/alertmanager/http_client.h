/* POSTs of JSON that never block: libcurl, driven by the libev loop. */
#pragma once

#include "live/system/failure.h"

#include <ev.h>

/* For the whole of a request, from looking up the name to the end of the answer. */
#define HTTP_REQUEST_LIMIT_MS 5000L

struct http_client;
struct http_post;

/* `status` is the server's, or 0 if none came, and then `error` says why. The post is gone. */
typedef void http_done(void *context, long status, const char *error);

struct http_client *http_client_new(struct ev_loop *loop, struct failure *failure);

/* Cancel its posts first. */
void http_client_free(struct http_client *client);

/* For the posts to come. Either may be NULL; both are copied. */
void http_client_secure(struct http_client *client, const char *ca_path, const char *authorization);

/* Copies `url` and `body`. Calls `done` from a later turn of the loop, unless it returns NULL. */
struct http_post *http_post_start(struct http_client *client, const char *url, const char *body,
				  http_done *done, void *context);
void http_post_cancel(struct http_post *post);
