/* Runs one recording through a session, as fast as the outputs allow. */
#pragma once

#include "src/analysis/session.h"

/*
 * Returns once the recording is read or the run stops, and shows progress on a terminal.
 * `wanted_until` is a time after which reading may stop to keep it in the window; 0 for none.
 */
bool playback_run(struct session *session, const struct recording *recording, int64_t wanted_until,
		  struct failure *failure);
