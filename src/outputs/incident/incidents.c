/*
 * --incident-dir. An alert is only given its paths when it fires. Its timeline is copied once all
 * the alerts of that tick are out, and again when what followed it is known.
 */
#include "live/system/worker.h"
#include "src/outputs/incident/timeline.h"
#include "src/outputs/output.h"
#include "src/util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* A timeline begins this long before the trouble did, within the limit before the alert. */
#define LEAD_NS (2 * NS_PER_S)
#define BEFORE_LIMIT_NS (8 * NS_PER_S)
#define AFTER_NS (2 * NS_PER_S)
/* When live, copying stops for a tick once it has read this many spans. */
#define TICK_WORK_LIMIT 16384
#define ENDING_WORK_LIMIT (64 * TICK_WORK_LIMIT)
#define WORK_PER_TIMELINE 1024 /* besides its spans */
/* The saver's queue is full once it holds this many timelines, or this many slices of 24 bytes. */
#define SAVE_LIMIT 256
#define SLICE_LIMIT (1 << 20)
#define EXTRA_NICENESS 10
#define HOST_PART_LIMIT 40
/* A file that is still unfinished after this long was left by a process that was killed. */
#define ABANDONED_AFTER_S 600

struct incident_settings {
	char *folder;
	double count, size;
};

#define AT(member) offsetof(struct incident_settings, member)

/* clang-format off */
static const struct option_row options[] = {
	{ { "incident-dir", "DIR", "Save the timeline around each alert", 0 },
	  FOR_ALERTING, OPTION_TEXT, .offset = AT(folder) },
	{ { "incident-count", "N", "Keep this many incidents (100)", 0 },
	  FOR_ALERTING, OPTION_QUANTITY, AT(count), "100", UNIT_COUNT, 1, .most = 10000 },
	{ { "incident-size", "SIZE", "The largest file of an incident (4MiB)", 0 },
	  FOR_ALERTING, OPTION_QUANTITY, AT(size), "4MiB", UNIT_BYTES, 0x1p16, .most = 0x1p28 },
	{ .uses = 0 },
};
/* clang-format on */

struct incident {
	const struct record *record;
	char *stem;
	bool saved; /* as far as it had come */
};

/* One session's incidents that await their first save, and their last. */
struct unfinished {
	GQueue fresh, saved;
};

struct incidents {
	const struct output_context *context;
	const struct incident_settings *settings;
	char *folder;	      /* absolute; NULL unless incidents are wanted */
	struct worker *saver; /* NULL until they first are */
	size_t queued_slices;
	GHashTable *by_view; /* struct unfinished */
	bool warned_of_disk, warned_of_drops;
};

/* The job of formatting one timeline and writing its files. */
struct save {
	struct job job;
	struct timeline *timeline;
	char *stem;
	size_t count_limit, size_limit;
	int niceness;  /* of the loop's thread */
	GError *error; /* the result */

	/* For the loop alone. */
	struct incidents *incidents;
	bool again; /* it replaces an earlier save */
};

/* Group 1 is the stem. Group 2 marks an unfinished file, which release 0.1.0 also hid with a dot.
 */
static const char own_names[] = "^\\.?(schedwatch-\\d{8}T\\d{6}Z-[\\w.-]*-[a-z_]+-[0-9a-f]{16})\\.("
				"?:svg|json)(\\.\\w{6})?\\z";

struct stored {
	struct timespec time;
	char name[NAME_MAX + 1]; /* without a suffix */
};

/* Creates the folder if need be. Returns its absolute path for g_free(), or NULL if it won't do. */
static char *folder_prepare(const char *path, struct failure *failure)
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

/* The path that an alert's files have before their suffixes, for g_free(). */
static char *folder_stem(const char *folder, const struct record *record)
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

/*
 * Removes the oldest incidents other than `stem`, until `count` are left with it. The folder is
 * read each time, since other runs share it and people tidy it.
 */
static void folder_make_room(const char *stem, size_t count)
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

static void free_incident(gpointer data)
{
	struct incident *incident = data;

	record_unref(incident->record);
	g_free(incident->stem);
	g_free(incident);
}

static void free_unfinished(gpointer data)
{
	struct unfinished *unfinished = data;

	g_queue_clear_full(&unfinished->fresh, free_incident);
	g_queue_clear_full(&unfinished->saved, free_incident);
	g_free(unfinished);
}

static void open_incidents(void *self, const struct output_context *context)
{
	struct incidents *incidents = self;

	incidents->context = context;
	incidents->by_view = g_hash_table_new_full(NULL, NULL, NULL, free_unfinished);
}

static void close_incidents(void *self)
{
	struct incidents *incidents = self;

	worker_close(incidents->saver);
	g_hash_table_unref(incidents->by_view);
	g_free(incidents->folder);
}

static bool configure(void *self, const void *values, struct failure *failure)
{
	struct incidents *incidents = self;
	const char *wanted = (incidents->settings = values)->folder;

	g_free(incidents->folder);
	incidents->folder = wanted ? folder_prepare(wanted, failure) : NULL;
	incidents->warned_of_disk = false;
	if (incidents->folder && !incidents->saver)
		incidents->saver =
			worker_open(incidents->context->runtime->loop, "incidents", failure);
	return !wanted || (incidents->folder && incidents->saver);
}

static void count_drops(struct incidents *incidents, uint64_t count)
{
	incidents->context->runtime->counters.incident_drops += count;
	if (!count || incidents->warned_of_drops)
		return;
	incidents->warned_of_drops = true;
	log_warning("some alerts get no incident files, because too many fired at once; raise "
		    "--incident-count or the rules' thresholds, or use a faster disk");
}

static void write_file(struct save *save, const char *suffix, const GString *text)
{
	g_autofree char *path = g_strconcat(save->stem, suffix, NULL);
	GError **error = save->error ? NULL : &save->error;

	if (text->len > save->size_limit)
		g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, g_strerror(EFBIG));
	else
		g_file_set_contents_full(path, text->str, (gssize) text->len,
					 G_FILE_SET_CONTENTS_CONSISTENT |
						 G_FILE_SET_CONTENTS_ONLY_EXISTING,
					 0666, error);
}

static void run_save(struct job *job)
{
	struct save *save = (struct save *) job;
	g_autoptr(GString) text = g_string_new(NULL);

	/* Where the two share a CPU, the loop comes first. On Linux, each thread has its own nice.
	 */
	pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){ 0 });
	setpriority(PRIO_PROCESS, 0, save->niceness + EXTRA_NICENESS);
	folder_make_room(save->stem, save->count_limit);
	format_svg(text, save->timeline, save->size_limit);
	write_file(save, INCIDENT_SVG, text);
	format_trace_events(text, save->timeline, save->size_limit);
	write_file(save, INCIDENT_TRACE, text);
}

static void release_save(struct job *job)
{
	struct save *save = (struct save *) job;

	timeline_free(save->timeline);
	g_free(save->stem);
	g_clear_error(&save->error);
	g_free(save);
}

static void on_saved(struct job *job)
{
	const struct save *save = (const struct save *) job;
	struct incidents *incidents = save->incidents;

	incidents->queued_slices -= save->timeline->slice_count;
	incidents->context->runtime->counters.incident_drops += save->error && !save->again;
	if (!save->error || incidents->warned_of_disk || !incidents->folder)
		return;
	incidents->warned_of_disk = true;
	log_warning("cannot save an incident in %s: %s; alerts go on without their files until "
		    "the folder has room and can be written to",
		    incidents->folder, save->error->message);
}

static bool is_full(const struct incidents *incidents)
{
	return worker_backlog(incidents->saver) >= SAVE_LIMIT ||
	       incidents->queued_slices >= SLICE_LIMIT;
}

/* A recording waits until there is room. */
static bool has_room(struct incidents *incidents)
{
	worker_wait(incidents->saver, 0, 0);
	while (!incidents->context->runtime->live && is_full(incidents))
		worker_wait(incidents->saver, worker_backlog(incidents->saver) - 1,
			    WORKER_WAIT_FOREVER);
	return !is_full(incidents);
}

static struct period period_of(const struct model *model, const struct record *record)
{
	const int64_t before =
		CLAMP(record->time - record->since + LEAD_NS, LEAD_NS, BEFORE_LIMIT_NS);

	return (struct period){ MAX(record->time - before, model->history.start),
				MIN(record->time + AFTER_NS, model->now) };
}

/* A short window may have lost the alert's cause by now. The first save is then the better one. */
static bool is_worth_saving(const struct model *model, const struct incident *incident)
{
	const int64_t fired = incident->record->time;

	if (!incident->saved)
		return model->history.start <= fired;
	return model->now > fired && model->history.start <= MAX(fired - NS_PER_S, model->began);
}

/* Returns the work that it took. */
static size_t save_timeline(struct incidents *incidents, const struct view *view,
			    const struct incident *incident)
{
	const struct period period = period_of(&view->host->model, incident->record);
	size_t work = 0;

	if (!is_worth_saving(&view->host->model, incident)) {
		count_drops(incidents, !incident->saved);
		return 0;
	}

	struct timeline *timeline = capture_timeline(view, incident->record, period, &work);
	const struct save save = {
		.job = { run_save, on_saved, release_save },
		.timeline = timeline,
		.stem = g_strdup(incident->stem),
		.count_limit = (size_t) incidents->settings->count,
		.size_limit = (size_t) incidents->settings->size,
		.niceness = getpriority(PRIO_PROCESS, 0),
		.incidents = incidents,
		.again = incident->saved,
	};

	incidents->queued_slices += timeline->slice_count;
	worker_submit(incidents->saver, g_memdup2(&save, sizeof(save)));
	return work;
}

static bool is_over(const struct incident *incident, const struct view *view, bool ending)
{
	return ending || view->host->model.now >= incident->record->time + AFTER_NS;
}

/* When live, what does not fit in this tick's work or in the queue waits for a later tick. */
static void save_due(struct incidents *incidents, const struct view *view, bool ending)
{
	struct unfinished *unfinished = g_hash_table_lookup(incidents->by_view, view);
	const size_t live_limit = ending ? ENDING_WORK_LIMIT : TICK_WORK_LIMIT;
	const size_t limit = incidents->context->runtime->live ? live_limit : SIZE_MAX;

	for (size_t work = 0; unfinished && work < limit;) {
		GQueue *queue = unfinished->fresh.length ? &unfinished->fresh : &unfinished->saved;
		struct incident *incident = g_queue_peek_head(queue);

		if (!incident || (incident->saved && !is_over(incident, view, ending)) ||
		    !has_room(incidents))
			break;
		g_queue_pop_head(queue);
		work += WORK_PER_TIMELINE + save_timeline(incidents, view, incident);
		incident->saved = true;
		if (is_over(incident, view, ending))
			free_incident(incident);
		else
			g_queue_push_tail(&unfinished->saved, incident);
	}
	if (unfinished && ending) {
		count_drops(incidents, unfinished->fresh.length);
		g_hash_table_remove(incidents->by_view, view);
	}
}

static void advance(void *self, const struct view *view)
{
	save_due(self, view, false);
}

static void finish_session(void *self, const struct view *view)
{
	save_due(self, view, true);
}

static char *open_incident(void *self, const struct view *view, const struct record *record)
{
	struct incidents *incidents = self;

	if (!incidents->folder || record->kind->clock != ON_TRACE_TIME)
		return NULL;

	struct unfinished *unfinished = g_hash_table_lookup(incidents->by_view, view);
	char *stem = folder_stem(incidents->folder, record);
	const struct incident incident = { record_ref(record), g_strdup(stem), false };

	if (!unfinished)
		g_hash_table_insert(incidents->by_view, (gpointer) view,
				    unfinished = g_new0(struct unfinished, 1));
	g_queue_push_tail(&unfinished->fresh, g_memdup2(&incident, sizeof(incident)));
	/* The files of the oldest would only be deleted to make room for the rest. */
	while (unfinished->fresh.length + unfinished->saved.length > incidents->settings->count) {
		count_drops(incidents, !unfinished->saved.length);
		free_incident(g_queue_pop_head(unfinished->saved.length ? &unfinished->saved
									: &unfinished->fresh));
	}
	/* A recording can wait, so that its hooks are sure to find the files. */
	if (!incidents->context->runtime->live && incidents->context->runs_hooks) {
		save_due(incidents, view, false);
		worker_wait(incidents->saver, 0, WORKER_WAIT_FOREVER);
	}
	return stem;
}

static size_t backlog(const void *self)
{
	return worker_backlog(((const struct incidents *) self)->saver);
}

const struct output_kind incident_output = {
	.options = { options, .size = sizeof(struct incident_settings) },
	.size = sizeof(struct incidents),
	.open = open_incidents,
	.configure = configure,
	.close = close_incidents,
	.name_incident = open_incident,
	.advance = advance,
	.session_ending = finish_session,
	.backlog = backlog,
};
