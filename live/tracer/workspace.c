#include "live/tracer/workspace.h"

#include "live/system/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define RELAY_FOLDER "relay"
#define CREATING_NOTE "creating"
/* The rest of the system needs /run too, so a relay gets only one part in this many. */
#define MEMORY_SHARE 3

char *workspace_path(const char *session)
{
	/* As LTTng picks its session daemon, so that the same daemon means the same lock. */
	const char *home = g_getenv("LTTNG_HOME") ? g_getenv("LTTNG_HOME") : g_get_home_dir();
	g_autofree char *name = g_uri_escape_string(session, NULL, FALSE);

	return getuid() ? g_strdup_printf("%s/.cache/schedwatch/session-%s", home, name)
			: g_strdup_printf("/var/cache/schedwatch/session-%s", name);
}

int workspace_lock(const char *path, bool *held, struct failure *failure)
{
	const int lock = g_mkdir_with_parents(path, 0700)
				 ? -1
				 : open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	int error = lock < 0 || flock(lock, LOCK_EX | LOCK_NB) ? errno : 0;
	struct stat locked, named;

	/* The last holder may have removed the folder between the open and the lock. */
	if (!error && (fstat(lock, &locked) || stat(path, &named) || locked.st_ino != named.st_ino))
		error = EWOULDBLOCK;
	*held = error == EWOULDBLOCK;
	if (!error)
		return lock;
	if (lock >= 0)
		close(lock);
	failure_set(failure, "cannot use the folder %s: %s; make it writable for this user", path,
		    strerror(error));
	return -1;
}

/* NULL if this user has none. */
static const char *runtime_folder(void)
{
	const char *folder = getuid() ? g_getenv("XDG_RUNTIME_DIR") : "/run";

	return folder && *folder == '/' && !access(folder, W_OK) ? folder : NULL;
}

char *workspace_relay_path(const char *path, bool in_memory)
{
	const char *runtime = in_memory ? runtime_folder() : NULL;

	/* Named after the lock that guards it, and briefly, since a socket goes in there. */
	return runtime ? g_strdup_printf("%s/schedwatch/" RELAY_FOLDER "-%08x", runtime,
					 g_str_hash(path))
		       : g_build_filename(path, RELAY_FOLDER, NULL);
}

uint64_t workspace_memory_limit(void)
{
	const char *runtime = runtime_folder();
	struct statvfs space;

	return runtime && !statvfs(runtime, &space)
		       ? (uint64_t) space.f_blocks * space.f_frsize / MEMORY_SHARE
		       : 0;
}

void workspace_remove_relay(const char *path)
{
	for (int in_memory = 0; in_memory <= 1; in_memory++) {
		g_autofree char *relay_path = workspace_relay_path(path, in_memory);

		tree_remove(relay_path);
	}
}

void workspace_remove_traces(const char *relay_path, const char *session)
{
	g_autoptr(GDir) hosts = g_dir_open(relay_path, 0, NULL);

	/* The relay names a session's folder HOST/SESSION-YYYYMMDD-HHMMSS. */
	for (const char *host; hosts && (host = g_dir_read_name(hosts));) {
		g_autofree char *host_path = g_build_filename(relay_path, host, NULL);
		g_autoptr(GDir) sessions = g_dir_open(host_path, 0, NULL);

		for (const char *name; sessions && (name = g_dir_read_name(sessions));) {
			g_autofree char *folder = g_build_filename(host_path, name, NULL);

			if (g_str_has_prefix(name, session) &&
			    g_regex_match_simple("^-[0-9]{8}-[0-9]{6}$", name + strlen(session), 0,
						 0))
				tree_remove(folder);
		}
	}
}

void workspace_set_creating(const char *path, bool creating)
{
	g_autofree char *note = g_build_filename(path, CREATING_NOTE, NULL);

	if (creating)
		mknod(note, S_IFREG | 0600, 0);
	else
		unlink(note);
}

bool workspace_is_creating(const char *path)
{
	g_autofree char *note = g_build_filename(path, CREATING_NOTE, NULL);

	return access(note, F_OK) == 0;
}

void workspace_remove(const char *path)
{
	workspace_remove_relay(path);
	rmdir(path);
}
