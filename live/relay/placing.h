/* Moves the relay's cursor for a stream: back to its place after a cut, or on to the newest. */
#pragma once

#include "live/relay/relay_stream.h"

/* Whether a new connection would get them again: the relay attaches no session that is closed. */
bool placing_can_return(const GPtrArray *streams);

/* Forgets what it asked of a connection that is gone. */
void placing_cut(struct relay_stream *self);
/* A new connection has it again, from its oldest packet if `from_start`. */
void placing_seek(struct relay_stream *self, bool from_start);

/* It is new, at its oldest packet, and is to pass over those that end by then, in cycles. */
void placing_skip_to(struct relay_stream *self, uint64_t cycles);

/* The relay has it no more: it ends with what it has, and a loss. */
void placing_abandon(struct relay_stream *self);

/* These stand in for fetching while the cursor is out of place. */

int64_t placing_pump(struct relay_stream *self);
/* False if it is in place, or has just got there: the index is then one like any other. */
bool placing_take_index(struct relay_stream *self, const struct viewer_reply *reply);
void placing_take_header(struct relay_stream *self, const struct viewer_reply *reply);
