/* Finds out the names of this machine's own guests, as its trace shows them. */
#pragma once

#include "providers/model/guest.h"

#include <ev.h>

struct local_names;

struct local_names *local_names_new(struct ev_loop *loop);
void local_names_free(struct local_names *names);

/* Call it at each tick. Sets the `name` of each new guest, now or in a later turn of the loop. */
void local_names_follow(struct local_names *names, const struct guests *guests);
