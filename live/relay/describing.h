/* A viewing's metadata: asks for each trace's, and tells the sink what it declares. */
#pragma once

#include "live/relay/viewing_state.h"

void describing_ask(struct viewing *self, struct relay_trace *trace);
void describing_take(struct viewing *self, struct relay_trace *trace,
		     const struct viewer_reply *reply);

/* Sends what is due, and forgets the traces that are over. Returns when to call it again. */
int64_t describing_pump(struct viewing *self);
