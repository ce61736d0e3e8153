/* The live view of a watcher. */
#pragma once

#include "live/system/failure.h"
#include "src/util/json.h"

/*
 * Shows the answers to `request` from the watcher at `path`, which is as for socket_ask(), until
 * it is told to quit. False if there is no watcher, or no terminal to draw on.
 */
bool top_run(const char *path, json_t *request, double interval_s, struct failure *failure);
