/* Which programs and libraries each traced process has loaded, and where. */
#pragma once

#include "providers/object.h"
#include "providers/provider.h"

#define PROCESS_LIMIT 4096
#define OBJECTS_PER_PROCESS_LIMIT 1024

struct processes {
	const struct model *model;
	GHashTable *by_id;
	GQueue by_use;	  /* least recently used first */
	uint64_t evicted; /* processes and objects forgotten at the limits */
};

extern const struct provider objects_provider;

void processes_init(struct processes *processes, const struct model *model);

/* Who emitted a user-space event. What its contexts leave out comes from the kernel's trace. */
struct event_origin origin_of(const struct resolved_event *in, struct event_origin traced);

/* Keeps the process from being the next one evicted. */
void processes_touch(struct processes *processes, const struct event_origin *origin);

/* Whether the origin's process has shown at this very time that it runs another program. */
bool processes_just_replaced(const struct processes *processes, const struct event_origin *origin);

/* What was loaded at `address` in the origin's process at `time`, or NULL. */
const struct object *objects_find(const struct processes *processes,
				  const struct event_origin *origin, uint64_t address,
				  int64_t time);
