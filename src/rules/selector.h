/* Which cgroups the user means by a glob. */
#pragma once

#include "providers/model/cgroup.h"

#define INVENTORY_REMEDY "on the traced host, let 'schedwatch watch --local' set up the session"

/*
 * Whether the glob fits its path, with or without the mount point and the outer slashes; its own
 * name, with or without ".service"; or its container, by name or by 12 digits or more of its id.
 * Only "/" fits the root.
 */
bool selector_fits(const char *glob, const struct cgroup *cgroup);

/*
 * The subject that a thread in `cgroup` is part of: its container or unit if that fits, or else the
 * nearest cgroup that does, such as a pod or a slice. NULL if there is none, and for NULL.
 */
const struct cgroup *selector_subject(const char *glob, const struct cgroup *cgroup);

/* The same, for a walk through many threads. `cache` is a table of direct keys, empty at first. */
const struct cgroup *selector_cached_subject(const char *glob, const struct cgroup *cgroup,
					     GHashTable *cache);
