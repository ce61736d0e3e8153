/* What an alignment says: the offset with its error, and a time on the other clock. */
#pragma once

#include "providers/join/alignment.h"

/* In ns. Throughout a range, the truth is within `error` of `offset`. */
struct clock_reading {
	int64_t offset, error;
	int64_t from, to; /* that range, on the host's clock */
};

/* The times that it covers on either clock, with any gaps. Both are 0 if there are none. */
void alignment_reach(const struct alignment *alignment, bool on_host, int64_t *from, int64_t *to);
/*
 * For the part of a range of the host's times that is in its last piece there. False if none is.
 * If the marks have told nothing since before that range, it is for the last moment when they did.
 */
bool alignment_read(const struct alignment *alignment, int64_t from, int64_t to,
		    struct clock_reading *reading);
/*
 * The guest's time at one of the host's. Between two pieces it is one of two, so both are given.
 * False if it is not known.
 */
bool alignment_to_guest(const struct alignment *alignment, int64_t time, int64_t readings[2]);
/* The host's time at one of the guest's, or the nearest that is covered. */
int64_t alignment_to_host(const struct alignment *alignment, int64_t time);
