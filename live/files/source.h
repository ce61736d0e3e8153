/* The native source for a recording. */
#pragma once

#include "live/files/recording.h"

#include <ev.h>

struct source *files_open(struct ev_loop *loop, const struct recording *recording,
			  const struct call_events *calls, const struct source_sink *sink);
