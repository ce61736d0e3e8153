/* Finds recorded sessions on disk. */
#pragma once

#include "live/source.h"

#include <glib.h>

/* One host's traces of one name, kernel and user space together. */
struct recording {
	char host[HOST_NAME_SIZE];
	char session[SESSION_NAME_SIZE];
	GPtrArray *directories; /* char *: each holds a `metadata` file. Never changed, so shared */
	/* A GStrv for each: the stream files that its index lists packets of, and that are not
	 * there. */
	GPtrArray *missing;
};

/*
 * Returns the recordings anywhere under `roots`, a NULL-terminated list, in a stable order, as an
 * array that owns them. Returns NULL if a root is unreadable or holds no trace.
 */
GPtrArray *recording_find(const char *const *roots, struct failure *failure);

/* Makes `copy` share what `recording` holds, until recording_clear(). That accepts a zeroed one. */
void recording_share(struct recording *copy, const struct recording *recording);
void recording_clear(struct recording *recording);
