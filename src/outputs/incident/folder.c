#include "src/outputs/incident/folder.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOST_PART_LIMIT 40
/* A file that is still unfinished after this long was left by a process that was killed. */
#define ABANDONED_AFTER_S 600

/* Group 1 is the stem. Group 2 marks an unfinished file, which release 0.1.0 also hid with a dot.
 */
static const char own_names[] = "^\\.?(schedwatch-\\d{8}T\\d{6}Z-[\\w.-]*-[a-z_]+-[0-9a-f]{16})\\.("
				"?:svg|json)(\\.\\w{6})?\\z";

struct stored {
	struct timespec time;
	char name[NAME_MAX + 1]; /* without a suffix */
};

char *folder_prepare(const char *path, struct failure *failure)
{
	const bool usable = !g_mkdir_with_parents(path, 0777) && !access(path, R_OK | W_OK | X_OK);
	g_autofree char *absolute = usable ? realpath(path, NULL) : NULL;

	if (!absolute)
		failure_set(failure,
			    "cannot save incidents in '%s': %s; give --incident-dir a folder that "
			    "this user can write to",
			    path, g_strerror(errno));
	else if (!g_utf8_validate(absolute, -1, NULL))
		failure_set(failure,
			    "records cannot hold the path %s, which is not UTF-8; give "
			    "--incident-dir another",
			    absolute);
	else
		return g_steal_pointer(&absolute);
	return NULL;
}

char *folder_stem(const char *folder, const struct record *record)
{
	const struct short_text stamp = units_time(record->time);
	const char *time = stamp.text;
	g_autofree char *host = g_strndup(record->host, HOST_PART_LIMIT);
	g_autofree char *name = g_strdup_printf(
		"schedwatch-%.4s%.2s%.5s%.2s%.2sZ-%s-%s-%s", time, time + 5, time + 8, time + 14,
		time + 17, g_strcanon(host, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-", '_'),
		record->kind->name, record->id);

	return g_build_filename(folder, name, NULL);
}

static gint compare_ages(gconstpointer a, gconstpointer b)
{
	const struct stored *left = a, *right = b;

	if (left->time.tv_sec != right->time.tv_sec)
		return left->time.tv_sec < right->time.tv_sec ? -1 : 1;
	if (left->time.tv_nsec != right->time.tv_nsec)
		return left->time.tv_nsec < right->time.tv_nsec ? -1 : 1;
	return strcmp(left->name, right->name);
}

/* Notes a file of ours in `found`, unless it is an abandoned one, which goes. */
static void note_own_file(const char *folder, const char *file, const GRegex *pattern,
			  GHashTable *found)
{
	g_autoptr(GMatchInfo) match = NULL;
	g_autofree char *path = g_build_filename(folder, file, NULL);
	struct stat status;

	if (!g_regex_match(pattern, file, 0, &match) || lstat(path, &status) ||
	    !S_ISREG(status.st_mode))
		return;
	if (g_match_info_get_match_count(match) > 2) {
		if (status.st_mtime < time(NULL) - ABANDONED_AFTER_S)
			unlink(path);
		return;
	}

	struct stored *stored = g_new(struct stored, 1);
	g_autofree char *name = g_match_info_fetch(match, 1);

	stored->time = status.st_mtim;
	g_strlcpy(stored->name, name, sizeof(stored->name));
	g_hash_table_replace(found, stored->name, stored);
}

/* The folder is read each time, since other runs share it and people tidy it. */
void folder_make_room(const char *stem, size_t count)
{
	g_autofree char *folder = g_path_get_dirname(stem);
	g_autoptr(GRegex) pattern = g_regex_new(own_names, G_REGEX_RAW, 0, NULL);
	g_autoptr(GHashTable) found = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);

	g_mkdir_with_parents(folder, 0777);

	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);

	for (const char *file; listing && (file = g_dir_read_name(listing));)
		note_own_file(folder, file, pattern, found);
	g_hash_table_remove(found, strrchr(stem, '/') + 1);

	g_autoptr(GList) oldest = g_list_sort(g_hash_table_get_values(found), compare_ages);
	size_t others = g_hash_table_size(found);

	for (const GList *link = oldest; link && others >= count; link = link->next, others--) {
		const struct stored *stored = link->data;
		g_autofree char *svg = g_strconcat(folder, "/", stored->name, INCIDENT_SVG, NULL);
		g_autofree char *trace =
			g_strconcat(folder, "/", stored->name, INCIDENT_TRACE, NULL);

		unlink(svg);
		unlink(trace);
	}
}
