/* Which cgroups the user means by a selector. */
#pragma once

#include "providers/model/cgroup.h"
#include "src/util/selector.h"

#define INVENTORY_REMEDY "on the traced host, let 'schedwatch watch --local' set up the session"

/*
 * A glob fits a cgroup by its path, with or without the mount point and the outer slashes; by its
 * own name, with or without ".service"; or by its container's name, or 12 digits or more of its id.
 * Only "/" fits the root.
 *
 * This gives the subject that a thread in `cgroup` is part of: its container or unit if that fits,
 * or else the nearest cgroup that does, such as a pod or a slice. NULL if none does, and for NULL.
 */
const struct cgroup *cgroup_fitting(const char *glob, const struct cgroup *cgroup);

/* The same for the first glob that fits, unless one excludes it. */
const struct cgroup *cgroup_chosen(const struct selector *selector, const struct cgroup *cgroup);

/* Whether a thread that is in `cgroup`, which may be NULL, passes the selector. */
bool cgroup_passes(const struct selector *selector, const struct cgroup *cgroup);
