/*
 * Cuts CTF 2 metadata into its fragments. A separator comes before each one and nothing need come
 * after, so a fragment ends where its braces balance.
 */
#pragma once

#include "live/ctf/envelope.h"

#include <jansson.h>

/* Bytes. Jansson's tree can be forty times the size of its text. */
#define FRAGMENT_SIZE_LIMIT ((size_t) 4 << 20)

struct splitter {
	GString *fragment; /* as far as it has come, separator first; empty between two */
	size_t depth;
	bool in_string, escaped;
};

/*
 * Moves `*text` past the next fragment, which is the caller's, or else to `end` with `*fragment`
 * NULL. An integer of 2^63 or more becomes the negative one with the same 64 bits.
 */
enum metadata_status splitter_next(struct splitter *splitter, const char **text, const char *end,
				   json_t **fragment, struct failure *failure);
