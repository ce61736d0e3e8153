/*
 * The cgroups of a host. One is *listed* while the inventory goes on telling of it, and then lasts
 * for as long as anything holds a reference: a thread in the history, or an alert that blames it.
 */
#pragma once

#include "providers/event.h"

#include <glib.h>

#define CGROUP_LIMIT 131072
#define CGROUP_PATH_LIMIT 4096
#define CONTAINER_ID_LENGTH 64
#define SHORT_ID_LENGTH 12 /* as Docker and Podman list them */

enum container_kind {
	CONTAINER_NONE,
	CONTAINER_UNIT, /* of systemd */
	CONTAINER_ID,	/* Docker's, Podman's or Kubernetes's */
	CONTAINER_NAME, /* LXC's */
};

/* What a thread of a container, a unit or some other cgroup waited for. */
enum workload_wait {
	WAIT_FOR_UNKNOWN,
	WAIT_FOR_OTHER,
	WAIT_FOR_OWN,
	WAIT_FOR_QUOTA,
	WAIT_FOR_IDLE_CPU,
	WORKLOAD_WAIT_COUNT,
};

/* In ns, summed over its threads. */
struct workload_time {
	int64_t run, waits[WORKLOAD_WAIT_COUNT];
};

struct cgroup {
	uint64_t id;
	uint64_t serial;       /* no other cgroup of this host has it */
	char *path;	       /* NULL while only a thread's facts have mentioned it */
	struct cgroup *parent; /* NULL for the root, and while it is not known */
	char *container;       /* that it is, or is in; or NULL */
	enum container_kind container_kind;
	size_t workload_length; /* of that container's path, or else of its own */

	bool is_limited;
	int64_t quota_ns, period_ns; /* its own limit, or else the last that it had; or 0 */
	int64_t last_quota_ns, last_period_ns; /* the same as of its last throttle */
	struct quota *quota;		       /* explain/quota.c's, or NULL */
	struct workload_time spent;	       /* explain/workload.c's */

	int64_t told_at;
	GList link;	   /* in cgroups.listed if `data` is set */
	GHashTable *by_id; /* the table that it is in */
};

struct cgroups {
	GHashTable *by_id;   /* all that there are */
	GHashTable *by_path; /* those that are listed */
	GQueue listed;	     /* by when they were last told of */
	uint64_t serials;
	uint64_t refused; /* at the limits */
};

void cgroups_init(struct cgroups *cgroups);
void cgroups_release(struct cgroups *cgroups);

/* NULL if nothing holds on to one of that id. */
struct cgroup *cgroups_find(const struct cgroups *cgroups, uint64_t id);
/* Finds or adds one, and returns a reference. NULL for the id 0. */
struct cgroup *cgroups_get(struct cgroups *cgroups, uint64_t id);
/* The inventory has told of it. NULL if it is refused. */
struct cgroup *cgroups_list(struct cgroups *cgroups, uint64_t id, const char *path, int64_t now);
/* Those that were last told of before `time` are taken to be gone. */
void cgroups_expire(struct cgroups *cgroups, int64_t time);

/* These accept NULL. */
struct cgroup *cgroup_ref(const struct cgroup *cgroup);
void cgroup_unref(struct cgroup *cgroup);
/* Makes `*holder` a reference to `cgroup`, in place of what it held. */
void cgroup_hold(struct cgroup **holder, const struct cgroup *cgroup);
/* The cgroup of the whole container or unit that it is in; or else itself. */
const struct cgroup *cgroup_workload(const struct cgroup *cgroup);
/* The nearest of it and its ancestors that has a quota, or NULL. */
const struct cgroup *cgroup_limiter(const struct cgroup *cgroup);

static inline bool cgroup_is_root(const struct cgroup *cgroup)
{
	return !cgroup->path[1];
}
