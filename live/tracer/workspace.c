#include "live/tracer/workspace.h"

#include "live/system/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define RELAY_FOLDER "relay"
#define CREATING_NOTE "creating"

char *workspace_path(const char *session)
{
	/* As LTTng picks its session daemon, so that the same daemon means the same lock. */
	const char *home = g_getenv("LTTNG_HOME") ? g_getenv("LTTNG_HOME") : g_get_home_dir();
	char *name = g_uri_escape_string(session, NULL, FALSE);
	char *path = getuid() ? g_strdup_printf("%s/.cache/schedwatch/session-%s", home, name)
			      : g_strdup_printf("/var/cache/schedwatch/session-%s", name);

	g_free(name);
	return path;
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

char *workspace_relay_path(const char *path)
{
	return g_build_filename(path, RELAY_FOLDER, NULL);
}

static void remove_child(const char *parent, const char *name)
{
	char *path = g_build_filename(parent, name, NULL);

	tree_remove(path);
	g_free(path);
}

/* The relay names a session's folder HOST/SESSION-YYYYMMDD-HHMMSS. */
static void remove_session_folders(const char *host_path, const char *session)
{
	GDir *folder = g_dir_open(host_path, 0, NULL);

	if (!folder)
		return;
	for (const char *name; (name = g_dir_read_name(folder));)
		if (g_str_has_prefix(name, session) &&
		    g_regex_match_simple("^-[0-9]{8}-[0-9]{6}$", name + strlen(session), 0, 0))
			remove_child(host_path, name);
	g_dir_close(folder);
}

void workspace_remove_traces(const char *path, const char *session)
{
	if (!session) {
		remove_child(path, RELAY_FOLDER);
		return;
	}

	char *relay_path = workspace_relay_path(path);
	GDir *hosts = g_dir_open(relay_path, 0, NULL);

	for (const char *host; hosts && (host = g_dir_read_name(hosts));) {
		char *host_path = g_build_filename(relay_path, host, NULL);

		remove_session_folders(host_path, session);
		g_free(host_path);
	}
	if (hosts)
		g_dir_close(hosts);
	g_free(relay_path);
}

void workspace_set_creating(const char *path, bool creating)
{
	char *note = g_build_filename(path, CREATING_NOTE, NULL);

	if (creating)
		mknod(note, S_IFREG | 0600, 0);
	else
		unlink(note);
	g_free(note);
}

bool workspace_is_creating(const char *path)
{
	char *note = g_build_filename(path, CREATING_NOTE, NULL);
	const bool creating = access(note, F_OK) == 0;

	g_free(note);
	return creating;
}

void workspace_remove(const char *path)
{
	workspace_remove_traces(path, NULL);
	rmdir(path);
}
