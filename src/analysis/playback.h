/* Reads a recording into a session, as fast as the outputs allow. */
#pragma once

#include "src/analysis/company.h"

/* In trace time. Each is 0 for the recording's own end. */
struct playback_end {
	int64_t last;	/* nothing after this is read */
	int64_t wanted; /* reading stops after this if it would otherwise leave the history */
};

/* Runs the loop until the end, or until the run is stopped. */
bool playback_run(struct session *session, const struct recording *recording,
		  struct company *company, struct playback_end end, struct failure *failure);

/* Reads it through for its last time alone. 0 if it has none, or cannot be read. */
int64_t playback_find_end(const struct analysis *analysis, const struct recording *recording);
