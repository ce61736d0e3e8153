/* Asks the relay for a stream's packets, a little ahead of the merge. */
#pragma once

#include "live/relay/relay_stream.h"

/* Sends what is due. Returns when to call again, short of a reply or merging; or INT64_MAX. */
int64_t fetching_pump(struct relay_stream *self);

void fetching_take_index(struct relay_stream *self, const struct viewer_reply *reply);
void fetching_take_data(struct relay_stream *self, const struct viewer_request *request,
			const struct viewer_reply *reply);
