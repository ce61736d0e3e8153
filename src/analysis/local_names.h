/* Finds out the names of this machine's own guests, for a trace that has no inventory. */
#pragma once

#include "providers/model/guest.h"

#include <ev.h>

struct local_names;

struct local_names *local_names_new(struct ev_loop *loop, struct guests *guests);
void local_names_free(struct local_names *names);

/* Call it at each tick. Identifies each new guest, now or in a later turn of the loop. */
void local_names_follow(struct local_names *names);
