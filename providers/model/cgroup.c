#include "providers/model/cgroup.h"

#define LXC_PREFIX "lxc.payload."

void cgroups_init(struct cgroups *cgroups)
{
	*cgroups = (struct cgroups){ g_hash_table_new(g_int64_hash, g_int64_equal),
				     .by_path = g_hash_table_new(g_str_hash, g_str_equal) };
}

void cgroups_release(struct cgroups *cgroups)
{
	cgroups_expire(cgroups, INT64_MAX);
	g_hash_table_unref(cgroups->by_id);
	g_hash_table_unref(cgroups->by_path);
}

struct cgroup *cgroup_ref(const struct cgroup *cgroup)
{
	return cgroup ? g_rc_box_acquire((gpointer) cgroup) : NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): CGROUP_PATH_LIMIT bounds the depth. */
static void clear(gpointer data)
{
	struct cgroup *cgroup = data;

	if (g_hash_table_lookup(cgroup->by_id, &cgroup->id) == cgroup)
		g_hash_table_remove(cgroup->by_id, &cgroup->id);
	g_hash_table_unref(cgroup->by_id);
	cgroup_unref(cgroup->parent);
	g_free(cgroup->path);
	g_free(cgroup->container);
}

void cgroup_unref(struct cgroup *cgroup)
{
	if (cgroup)
		g_rc_box_release_full(cgroup, clear);
}

void cgroup_hold(struct cgroup **holder, const struct cgroup *cgroup)
{
	struct cgroup *old = *holder;

	if (cgroup == old)
		return;
	*holder = cgroup_ref(cgroup);
	cgroup_unref(old);
}

struct cgroup *cgroups_find(const struct cgroups *cgroups, uint64_t id)
{
	return g_hash_table_lookup(cgroups->by_id, &id);
}

static struct cgroup *add(struct cgroups *cgroups, uint64_t id)
{
	struct cgroup *cgroup = g_rc_box_new(struct cgroup);

	*cgroup = (struct cgroup){ id, ++cgroups->serials,
				   .by_id = g_hash_table_ref(cgroups->by_id) };
	g_hash_table_replace(cgroups->by_id, &cgroup->id, cgroup);
	return cgroup;
}

struct cgroup *cgroups_get(struct cgroups *cgroups, uint64_t id)
{
	const struct cgroup *known = cgroups_find(cgroups, id);

	return known || !id ? cgroup_ref(known) : add(cgroups, id);
}

/*
 * Runtimes name a container's cgroup ID, RUNTIME-ID, RUNTIME-ID.scope or SLICE:RUNTIME:ID. That of
 * its monitor, conmon, is named alike.
 */
static char *find_id(const char *name)
{
	const size_t end = strlen(name) - (g_str_has_suffix(name, ".scope") ? strlen(".scope") : 0);

	if (end < CONTAINER_ID_LENGTH || strstr(name, "conmon-"))
		return NULL;

	const char *id = name + end - CONTAINER_ID_LENGTH;

	return strspn(id, "0123456789abcdef") == CONTAINER_ID_LENGTH &&
			       (id == name || strchr("-:", id[-1]))
		       ? g_strndup(id, CONTAINER_ID_LENGTH)
		       : NULL;
}

/* The innermost container counts, or else the innermost unit: a container may run systemd. */
static void find_container(struct cgroup *cgroup)
{
	g_auto(GStrv) names = g_strsplit(cgroup->path + 1, "/", 0);
	size_t length = 0;

	cgroup->workload_length = strlen(cgroup->path);
	for (char **name = names; *name; name++) {
		char *container = find_id(*name);
		enum container_kind kind = CONTAINER_ID;

		length += 1 + strlen(*name);
		if (!container && g_str_has_prefix(*name, LXC_PREFIX)) {
			container = g_strdup(*name + strlen(LXC_PREFIX));
			kind = CONTAINER_NAME;
		} else if (!container && cgroup->container_kind <= CONTAINER_UNIT &&
			   (g_str_has_suffix(*name, ".service") ||
			    g_str_has_suffix(*name, ".scope"))) {
			container = g_strdup(*name);
			kind = CONTAINER_UNIT;
		}
		if (!container)
			continue;
		g_free(cgroup->container);
		cgroup->container = container;
		cgroup->container_kind = kind;
		cgroup->workload_length = length;
	}
}

static void find_parent(const struct cgroups *cgroups, struct cgroup *cgroup)
{
	g_autofree char *path =
		g_strndup(cgroup->path, (size_t) MAX(1, strrchr(cgroup->path, '/') - cgroup->path));

	cgroup->parent = cgroup_ref(g_hash_table_lookup(cgroups->by_path, path));
}

static void unlist(struct cgroups *cgroups, struct cgroup *cgroup)
{
	if (g_hash_table_lookup(cgroups->by_path, cgroup->path) == cgroup)
		g_hash_table_remove(cgroups->by_path, cgroup->path);
	g_queue_unlink(&cgroups->listed, &cgroup->link);
	cgroup->link.data = NULL;
	cgroup_unref(cgroup);
}

/* A path never changes, so that a parent's is always the shorter. One that is renamed is another.
 */
struct cgroup *cgroups_list(struct cgroups *cgroups, uint64_t id, const char *path, int64_t now)
{
	struct cgroup *cgroup = cgroups_find(cgroups, id);

	if (cgroup && cgroup->path && strcmp(cgroup->path, path) != 0)
		cgroup = NULL;
	if (cgroup && cgroup->link.data) {
		g_queue_unlink(&cgroups->listed, &cgroup->link);
	} else if (!id || *path != '/' || strlen(path) >= CGROUP_PATH_LIMIT ||
		   cgroups->listed.length == CGROUP_LIMIT) {
		cgroups->refused++;
		return NULL;
	} else {
		cgroup = cgroup ? cgroup_ref(cgroup) : add(cgroups, id);
		if (!cgroup->path) {
			cgroup->path = g_strdup(path);
			find_container(cgroup);
		}
		g_hash_table_replace(cgroups->by_path, cgroup->path, cgroup);
	}
	if (!cgroup->parent && !cgroup_is_root(cgroup))
		find_parent(cgroups, cgroup);
	cgroup->told_at = now;
	cgroup->link.data = cgroup;
	g_queue_push_tail_link(&cgroups->listed, &cgroup->link);
	return cgroup;
}

void cgroups_expire(struct cgroups *cgroups, int64_t time)
{
	struct cgroup *cgroup;

	while ((cgroup = g_queue_peek_head(&cgroups->listed)) && cgroup->told_at < time)
		unlist(cgroups, cgroup);
}

const struct cgroup *cgroup_limiter(const struct cgroup *cgroup)
{
	while (cgroup && !cgroup->is_limited)
		cgroup = cgroup->parent;
	return cgroup;
}

const struct cgroup *cgroup_workload(const struct cgroup *cgroup)
{
	while (cgroup && cgroup->parent && cgroup->path[cgroup->workload_length])
		cgroup = cgroup->parent;
	return cgroup;
}
