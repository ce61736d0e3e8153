/*
 * A guest's clock against its host's, over the window. It is known in pieces: each grows both ways
 * from a match, for as long as every mark fits. A step of either clock ends a piece, and since a
 * few marks may fit by chance, so does the stretch before it that has no sure evidence behind it.
 */
#pragma once

#include "providers/join/search.h"

/* Slabs that are remembered: 14 hours. */
#define FIX_LIMIT 262144

/* How far one end of a piece has got. */
struct frontier {
	int64_t time; /* the guest's */
	struct offsets offsets;
};

struct alignment {
	const struct sleeps *guest;
	struct vm vm;
	GArray *fixes; /* struct fix */
	GArray *marks;
	struct growth *growth; /* of a piece that is not among those yet; or NULL */

	bool following; /* the last piece goes on growing, at `frontier` */
	struct frontier frontier;
	int64_t evidence_at; /* the guest's time when that last gave any */
};

void alignment_init(struct alignment *alignment, const struct sleeps *guest, const struct vm *vm);
void alignment_release(struct alignment *alignment);
/* Whether it covers no time, and no piece is growing. */
bool alignment_is_empty(const struct alignment *alignment);

/* Moves the range's start beyond what is sure. */
void alignment_skip_sure(const struct alignment *alignment, struct search_range *range);
/*
 * Begins a piece at a match that was found in `range`. If it `is_newest` it replaces what comes
 * after the range's start, and may grow beyond its end. False if the last piece has that offset.
 */
bool alignment_begin_piece(struct alignment *alignment, const struct search_match *match,
			   struct search_range range, bool is_newest);
void alignment_abandon_piece(struct alignment *alignment);
/*
 * Grows that piece, and takes the work from `*work`. True once it is in place. `*before` is then
 * the earlier part of its range if the piece has stopped short of that, and otherwise zeroed.
 */
bool alignment_grow(struct alignment *alignment, int64_t *work, struct search_range *before);
/* Takes the last piece towards what both sides have, and forgets what has left the window. */
void alignment_follow(struct alignment *alignment);
/* Whether the marks have lately borne the last piece out. */
bool alignment_is_confirmed(const struct alignment *alignment);

/* The host's time up to which no later mark will change it; 0 if there is none. */
int64_t alignment_sure_until(const struct alignment *alignment);
