/* A live stream as a lane of the merge: decodes its packets, and vouches for the time between. */
#pragma once

#include "live/relay/relay_stream.h"

/* For relay_stream_new(). */
enum lane_state relay_lane_refill(struct lane *lane);
