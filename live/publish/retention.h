/* How many bytes a session takes on its relay, unless the user has said. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define RETENTION_ON_DISK (UINT64_C(1) << 30)

/* A private relay's ring has only to last while its watcher is held up. */
static inline uint64_t retention_in_memory(uint32_t cpus)
{
	return CLAMP(UINT64_C(4) * cpus, 32, 256) << 20;
}
