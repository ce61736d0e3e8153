/* Which trace a directory holds, from any tracer and whatever its types are. */
#pragma once

#include "live/ctf/metadata.h"

#include <stddef.h>

/* What is not declared, or cannot be read, is empty. */
struct identity {
	uint8_t uuid[16];
	char host[HOST_NAME_SIZE];
	char name[SESSION_NAME_SIZE];
	char created[32];
	char domain[16];
	struct clock_declaration clock; /* nanoseconds from the epoch, unless it says otherwise */
	bool is_own;			/* schedwatch wrote it */
	bool is_inventory;		/* beside an LTTng session */
	bool is_ctf_2;
	size_t length; /* of the metadata's text */
};

void identity_read(const char *directory, struct identity *identity);

/* The id of this machine's boot, which is the UUID of its traces' clocks. Unknown without /proc. */
struct boot_id identity_of_this_boot(void);

static inline bool identity_is_kernel(const struct identity *identity)
{
	return !strcmp(identity->domain, "kernel");
}

/* Whether a stream of this trace, or one of its files, is the inventory's. */
bool identity_is_inventory_stream(const struct identity *identity, const char *name);

/* Whether both have a uuid, and the same. */
bool identity_same_trace(const struct identity *a, const struct identity *b);

/*
 * The chunks of a rotated trace share a uuid, and the longest metadata covers them all. Returns,
 * for each directory, the index of the one that has it. For g_free().
 */
size_t *identity_find_leaders(char *const *directories, size_t count);
