/* An event that is enabled in two channels is recorded in each. This lets the first one through. */
#pragma once

#include "providers/event.h"

struct twins;

struct twins *twins_new(void);
/* Accepts NULL. */
void twins_free(struct twins *twins);

/* The batch without the events that another channel has given. It lasts until the next call. */
struct event_batch twins_drop(struct twins *twins, const struct event_batch *batch);
