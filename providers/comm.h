/* Thread names. */
#pragma once

#include "providers/event.h"

#include <string.h>

/* A name with its terminator, returned by value for use within one expression. */
struct comm_string {
	char text[sizeof(struct comm) + 1];
};

/* Cuts `text` to 15 bytes, as the kernel does. */
struct comm comm_from(const char *text);
/* An event's name, with zeroes from the first zero on. */
struct comm comm_trim(const struct comm *traced);
struct comm_string comm_string(const struct comm *comm);

static inline bool comm_equal(const struct comm *a, const struct comm *b)
{
	return !memcmp(a, b, sizeof(*a));
}
