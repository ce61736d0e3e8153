/* A fix: what a slab of marks says of the offset. They are kept in the order of both clocks. */
#pragma once

#include "providers/join/offsets.h"

struct fix {
	int64_t from, to;      /* the guest's times */
	struct offsets bounds; /* throughout, by its marks and those on the way to it */
	struct offsets steady; /* by its own marks, if the clocks did not drift; may be empty */
	int64_t offset;	       /* to convert its times with */
	float bits;
	bool begins_piece;
};

static inline struct fix *fix_at(const GArray *fixes, guint index)
{
	return &g_array_index(fixes, struct fix, index);
}

/* How many have sure evidence after them, or are before the last piece; but at least `least`. */
guint fixes_count_sure(const GArray *fixes, guint least);
/* How many end by that time, on the host's clock or the guest's. */
guint fixes_count_before(const GArray *fixes, int64_t time, bool on_host);
/* The one that the time is in, or else the next, or else the last. There has to be one. */
guint fixes_find(const GArray *fixes, int64_t time, bool on_host);
