/* The query socket: a client sends one line of JSON and gets one back. */
#pragma once

#include "live/system/failure.h"
#include "src/util/json.h"

#include <sys/un.h>

/* Where a watcher listens unless it is told otherwise. For g_free(). */
char *socket_default_path(void);

bool socket_address(const char *path, struct sockaddr_un *address, struct failure *failure);

/*
 * Asks the watcher at `path`, or at the default ones if that is NULL, and blocks for its answer.
 * Returns NULL if it cannot be had, or if the watcher answered with an error.
 */
json_t *socket_ask(const char *path, const json_t *request, struct failure *failure);
