/* Everything that a watcher watches: the configured URLs, their relays, and this machine. */
#pragma once

#include "src/watch/watch.h"

struct fleet;

/* Starts watching what the settings name. `watch` has to outlast it. */
struct fleet *fleet_new(const struct watch *watch);
/* Ends every session. */
void fleet_free(struct fleet *fleet);

/* The settings have changed. Adds and removes what it must; whatever stays keeps its state. */
void fleet_configure(struct fleet *fleet);
