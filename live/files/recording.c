#include "live/files/recording.h"

#include "live/ctf/identity.h"
#include "live/ctf/index.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNKNOWN_HOST "unknown"
/* LTTng's deepest layout is SESSION/ust/uid/UID/64-bit. */
#define DOMAIN_DEPTH 4

struct search {
	GHashTable *visited; /* real paths: each maps to whether a trace is in or under it */
	GPtrArray *traces;   /* real paths, owned by `visited` */
	char *stray_stream;  /* a directory that has an index and no metadata */
};

/* A recording, with what tells its run from another of the same name. */
struct session_run {
	struct recording recording; /* first, and freed as the whole */
	struct identity first;
	struct identity kernel; /* zeroed if it has no kernel trace */
};

/* ".", ".." or a link to a directory above it, which would bring in whatever lies beside the
 * search. */
static bool leads_upwards(const char *path)
{
	char target[PATH_MAX];

	if (!realpath(path, target))
		return true;

	const size_t length = strlen(target);

	return length == 1 || (!strncmp(path, target, length) && path[length] == '/');
}

static bool holds(const char *directory, const char *name, GFileTest test)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);

	return g_file_test(path, test);
}

/* Whether a trace is in or under `path`. */
static bool visit(struct search *search, const char *path)
{
	char *real = realpath(path, NULL);
	void *found = NULL;

	if (!real || g_hash_table_lookup_extended(search->visited, real, NULL, &found)) {
		free(real);
		return found;
	}
	g_hash_table_insert(search->visited, real, NULL);
	if (holds(real, "metadata", G_FILE_TEST_IS_REGULAR)) {
		g_ptr_array_add(search->traces, real);
		found = real;
	} else if (holds(real, "index", G_FILE_TEST_IS_DIR)) {
		search->stray_stream = real;
	}

	g_autofree struct dirent **entries = NULL;
	const int count = scandir(real, &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		g_autofree char *child = g_build_filename(real, entries[i]->d_name, NULL);

		if (g_file_test(child, G_FILE_TEST_IS_DIR) && !leads_upwards(child) &&
		    visit(search, child))
			found = real;
		free(entries[i]);
	}
	g_hash_table_steal(search->visited, real);
	g_hash_table_insert(search->visited, real, found);
	return found;
}

static bool search_root(struct search *search, const char *root, struct failure *failure)
{
	g_autofree char *inside = g_build_filename(root, ".", NULL);

	if (access(*root ? inside : root, R_OK | X_OK))
		return failure_set(failure,
				   "cannot read %s: %s; name a directory that holds a CTF trace",
				   root, g_strerror(errno));
	search->stray_stream = NULL;
	if (visit(search, root))
		return true;
	if (search->stray_stream)
		return failure_set(failure,
				   "no trace under %s: %s has no metadata file; "
				   "copy the trace again, whole",
				   root, search->stray_stream);
	return failure_set(failure,
			   "no trace under %s; name a directory that has a CTF metadata file in "
			   "it or below it",
			   root);
}

/* The name of the directory that holds kernel/ and ust/, or else the trace's own. */
static void name_after_directory(const char *path, char *name, size_t size)
{
	g_auto(GStrv) parts = g_strsplit(path, "/", -1);
	const guint count = g_strv_length(parts);
	const char *chosen = parts[count - 1];

	for (guint up = 1; up <= DOMAIN_DEPTH && up + 1 < count; up++) {
		const char *part = parts[count - up];

		if (!strcmp(part, "ust") || (up == 1 && !strcmp(part, "kernel"))) {
			chosen = parts[count - up - 1];
			break;
		}
	}
	g_strlcpy(name, *chosen ? chosen : "trace", size);
}

static bool belongs(const struct session_run *run, const struct identity *trace)
{
	if (strcmp(run->first.host, trace->host) != 0 || strcmp(run->first.name, trace->name) != 0)
		return false;
	if (identity_is_kernel(trace) && identity_is_kernel(&run->kernel))
		return identity_same_trace(&run->kernel, trace);
	return !*run->first.created || !*trace->created ||
	       !strcmp(run->first.created, trace->created);
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(*(char *const *) a, *(char *const *) b);
}

static GStrv list_missing(const char *directory, const struct identity *trace)
{
	g_autofree char *folder = g_build_filename(directory, "index", NULL);
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
	GPtrArray *missing = g_ptr_array_new_null_terminated(1, NULL, TRUE);

	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		if (*name == '.' || !g_str_has_suffix(name, ".idx") ||
		    identity_is_inventory_stream(trace, name))
			continue;

		g_autofree char *index = g_build_filename(folder, name, NULL);
		g_autofree char *stream = g_strndup(name, strlen(name) - strlen(".idx"));
		struct stat status;

		if (!holds(directory, stream, G_FILE_TEST_EXISTS) && !stat(index, &status) &&
		    status.st_size > (off_t) sizeof(struct index_header))
			g_ptr_array_add(missing, g_steal_pointer(&stream));
	}
	g_ptr_array_sort(missing, compare_texts);
	return (GStrv) g_ptr_array_free(missing, FALSE);
}

static void add_directory(const struct recording *recording, const char *directory,
			  const struct identity *trace)
{
	g_ptr_array_add(recording->directories, g_strdup(directory));
	g_ptr_array_add(recording->missing, list_missing(directory, trace));
}

static void add_trace(GPtrArray *runs, const char *directory, struct identity trace)
{
	struct session_run *run = NULL;

	if (!*trace.host)
		g_strlcpy(trace.host, UNKNOWN_HOST, sizeof(trace.host));
	if (!*trace.name)
		name_after_directory(directory, trace.name, sizeof(trace.name));
	/* The latest first, since a run's traces lie side by side. */
	for (guint i = runs->len; !run && i--;)
		if (belongs(runs->pdata[i], &trace))
			run = runs->pdata[i];
	if (!run) {
		run = g_new0(struct session_run, 1);
		run->first = trace;
		g_strlcpy(run->recording.host, trace.host, sizeof(run->recording.host));
		g_strlcpy(run->recording.session, trace.name, sizeof(run->recording.session));
		run->recording.directories = g_ptr_array_new_with_free_func(g_free);
		run->recording.missing =
			g_ptr_array_new_with_free_func((GDestroyNotify) g_strfreev);
		g_ptr_array_add(runs, run);
	}
	if (identity_is_kernel(&trace))
		run->kernel = trace;
	add_directory(&run->recording, directory, &trace);
}

static bool lies_beside(const struct session_run *run, const char *directory)
{
	g_autofree char *folder = g_path_get_dirname(directory);

	for (guint i = 0; i < run->recording.directories->len; i++) {
		g_autofree char *other = g_path_get_dirname(run->recording.directories->pdata[i]);

		if (!strcmp(folder, other))
			return true;
	}
	return false;
}

/* It is no recording by itself. Its writer's time zone need not be LTTng's, but its folder is. */
static void add_inventory(const GPtrArray *runs, const char *directory,
			  const struct identity *trace)
{
	for (guint i = runs->len; i--;) {
		const struct session_run *run = runs->pdata[i];

		if (belongs(run, trace) || lies_beside(run, directory)) {
			add_directory(&run->recording, directory, trace);
			return;
		}
	}
}

void recording_share(struct recording *copy, const struct recording *recording)
{
	*copy = *recording;
	g_ptr_array_ref(copy->directories);
	g_ptr_array_ref(copy->missing);
}

void recording_clear(struct recording *recording)
{
	g_clear_pointer(&recording->directories, g_ptr_array_unref);
	g_clear_pointer(&recording->missing, g_ptr_array_unref);
}

static void recording_free(void *recording)
{
	recording_clear(recording);
	g_free(recording);
}

GPtrArray *recording_find(const char *const *roots, struct failure *failure)
{
	g_autoptr(GHashTable) visited = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
	g_autoptr(GPtrArray) traces = g_ptr_array_new();
	struct search search = { visited, traces, NULL };

	for (; *roots; roots++)
		if (!search_root(&search, *roots, failure))
			return NULL;

	g_autoptr(GPtrArray) recordings = g_ptr_array_new_with_free_func(recording_free);
	g_autofree struct identity *identities = g_new(struct identity, traces->len);

	for (guint i = 0; i < traces->len; i++) {
		identity_read(traces->pdata[i], &identities[i]);
		if (!identities[i].is_inventory)
			add_trace(recordings, traces->pdata[i], identities[i]);
	}
	for (guint i = 0; i < traces->len; i++)
		if (identities[i].is_inventory)
			add_inventory(recordings, traces->pdata[i], &identities[i]);
	if (recordings->len)
		return g_steal_pointer(&recordings);
	failure_set(failure,
		    "%s is only a host's inventory; name the directory that also holds its kernel "
		    "trace",
		    (const char *) traces->pdata[0]);
	return NULL;
}
