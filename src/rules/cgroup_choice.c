#include "src/rules/cgroup_choice.h"

#include <fnmatch.h>

#define MOUNT_POINT "/sys/fs/cgroup/"

/* systemd puts backslashes into names, which a glob would take for escapes. */
static bool fits(const char *glob, const char *text)
{
	return !fnmatch(glob, text, FNM_NOESCAPE) || !strcmp(glob, text);
}

static bool fits_container(const char *glob, const struct cgroup *cgroup)
{
	/* As kubectl shows it, an id follows its runtime. */
	const char *scheme = strstr(glob, "://");
	const char *name = scheme ? scheme + strlen("://") : glob;
	const size_t length = strlen(name);

	if (fits(name, cgroup->container))
		return true;
	if (strncmp(name, cgroup->container, length) != 0)
		return false;
	return cgroup->container_kind == CONTAINER_ID
		       ? length >= SHORT_ID_LENGTH
		       : !strcmp(cgroup->container + length, ".service");
}

static bool fits_cgroup(const char *glob, const struct cgroup *cgroup)
{
	g_autofree char *trimmed = NULL;

	if (g_str_has_prefix(glob, MOUNT_POINT))
		glob += strlen(MOUNT_POINT) - 1;
	if (cgroup_is_root(cgroup) || !strcmp(glob, "/"))
		return !strcmp(glob, cgroup->path);
	if (g_str_has_suffix(glob, "/")) {
		trimmed = g_strndup(glob, strlen(glob) - 1);
		glob = trimmed;
	}
	if (*glob == '/')
		return fits(glob, cgroup->path);
	return fits(glob, cgroup->path + 1) || fits(glob, strrchr(cgroup->path, '/') + 1) ||
	       (cgroup->container && cgroup_workload(cgroup) == cgroup &&
		fits_container(glob, cgroup));
}

const struct cgroup *cgroup_fitting(const char *glob, const struct cgroup *cgroup)
{
	const struct cgroup *workload = cgroup_workload(cgroup);

	if (!workload || fits_cgroup(glob, workload))
		return workload;
	for (; cgroup && !cgroup_is_root(cgroup); cgroup = cgroup->parent)
		if (cgroup != workload && fits_cgroup(glob, cgroup))
			return cgroup;
	return NULL;
}

const struct cgroup *cgroup_chosen(const struct selector *selector, const struct cgroup *cgroup)
{
	const struct cgroup *subject = selector->wanted->len ? NULL : cgroup_fitting("*", cgroup);

	for (guint i = 0; !subject && i < selector->wanted->len; i++)
		subject = cgroup_fitting(selector->wanted->pdata[i], cgroup);
	return subject && cgroup_passes(selector, cgroup) ? subject : NULL;
}

static bool has_fitting(const char *glob, const void *cgroup)
{
	return cgroup_fitting(glob, cgroup);
}

bool cgroup_passes(const struct selector *selector, const struct cgroup *cgroup)
{
	return selector_takes_by(selector, has_fitting, cgroup);
}
