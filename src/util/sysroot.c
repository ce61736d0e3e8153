/*
 * openat2(RESOLVE_IN_ROOT) does this too, but systemd denies that call to a service with
 * RestrictSUIDSGID= or DynamicUser=, such as ours.
 */
#include "src/util/sysroot.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEPTH_LIMIT 64
#define LINK_LIMIT 40

struct walk {
	int folders[DEPTH_LIMIT]; /* from the root down to where the walk stands */
	size_t depth;
	unsigned int links;
	GString *rest; /* the part of the path that is still ahead */
	int file;      /* the result, once there is one */
};

static bool refuse(int error)
{
	errno = error;
	return false;
}

static void walk_up_to(struct walk *walk, size_t depth)
{
	while (walk->depth > depth)
		close(walk->folders[--walk->depth]);
}

static bool walk_into_folder(struct walk *walk, int parent, const char *name)
{
	if (walk->depth == DEPTH_LIMIT)
		return refuse(ENAMETOOLONG);

	const int folder = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (folder >= 0)
		walk->folders[walk->depth++] = folder;
	return folder >= 0;
}

static bool walk_through_link(struct walk *walk, int parent, const char *name)
{
	char target[PATH_MAX];
	const ssize_t length = readlinkat(parent, name, target, sizeof(target));

	if (length <= 0)
		return false;
	if (++walk->links > LINK_LIMIT)
		return refuse(ELOOP);
	if (target[0] == '/')
		walk_up_to(walk, 1);
	g_string_prepend_len(walk->rest, target, length);
	return true;
}

static bool walk_onto_file(struct walk *walk, int parent, const char *name)
{
	struct stat status;

	/* The name may have passed to something else since it was looked at. */
	const int file =
		openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (file < 0)
		return false;
	if (fstat(file, &status) || !S_ISREG(status.st_mode)) {
		close(file);
		return refuse(EINVAL);
	}
	walk->file = file;
	return true;
}

/* Takes one name off the path. False, with errno set, if the walk cannot go on. */
static bool walk_step(struct walk *walk)
{
	const int parent = walk->folders[walk->depth - 1];
	const size_t start = strspn(walk->rest->str, "/");
	const size_t length = strcspn(walk->rest->str + start, "/");
	char name[NAME_MAX + 1];
	struct stat status;

	if (length == 0 || length > NAME_MAX)
		return refuse(length ? ENAMETOOLONG : EINVAL);
	g_strlcpy(name, walk->rest->str + start, length + 1);
	g_string_erase(walk->rest, 0, (gssize) (start + length));
	if (!strcmp(name, "."))
		return true;
	if (!strcmp(name, "..")) {
		walk_up_to(walk, MAX(walk->depth - 1, 1));
		return true;
	}
	if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW))
		return false;
	if (S_ISLNK(status.st_mode))
		return walk_through_link(walk, parent, name);
	if (walk->rest->len)
		return walk_into_folder(walk, parent, name);
	return S_ISREG(status.st_mode) ? walk_onto_file(walk, parent, name) : refuse(EINVAL);
}

int sysroot_open(const char *root, const char *path)
{
	struct walk walk = { .depth = 1, .file = -1 };

	walk.folders[0] = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (walk.folders[0] < 0)
		return -1;
	walk.rest = g_string_new(path);
	while (walk.file < 0 && walk_step(&walk))
		continue;

	const int error = errno;

	walk_up_to(&walk, 0);
	g_string_free(walk.rest, TRUE);
	errno = error;
	return walk.file;
}
