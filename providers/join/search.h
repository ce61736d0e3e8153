/*
 * Finds which of a host's guests a session's marks fit, and at what offset, with no guess to begin
 * from. Every offset at which the two histories overlap is tried, newest marks first, until a mark
 * does not fit. Most fail at once. The one that wins has far more evidence than any other, so that
 * neither chance nor work that repeats can make a match.
 */
#pragma once

#include "providers/join/offsets.h"

/* The times to search in, on each side's own clock. */
struct search_range {
	int64_t guest_from, guest_to, host_from, host_to;
};

struct search_match {
	const struct vm *vm; /* lasts as long as the search */
	int64_t time;	     /* the guest's, with sure evidence on either side */
	struct offsets offsets;
};

enum search_result {
	SEARCH_UNFINISHED,
	SEARCH_FOUND,
	SEARCH_AMBIGUOUS, /* it fits more than one guest, or at more than one offset */
	SEARCH_FAILED,
};

/*
 * Takes over `vms`, from vms_list(). Both histories may move on while it lasts. It begins with the
 * offsets at which the clocks agree or the histories end together, and judges what it has tried
 * once it has made `work_limit` look-ups in history.
 */
struct search *search_new(const struct sleeps *guest, GArray *vms, struct search_range range,
			  int64_t work_limit);
/* Accepts NULL. */
void search_free(struct search *search);

/* Goes on until it has a result, or has taken `*work` down to 0 or a little below. */
enum search_result search_run(struct search *search, int64_t *work, struct search_match *match);
