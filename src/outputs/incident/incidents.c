/*
 * --incident-dir. An alert is only given its paths when it fires. Its timeline is copied once all
 * the alerts of that tick are out, and again when what followed it is known. An alert that there
 * is no room for is given no paths.
 */
#include "live/system/clock.h"
#include "src/outputs/incident/capture.h"
#include "src/outputs/incident/folder.h"
#include "src/outputs/incident/saver.h"
#include "src/outputs/output.h"
#include "src/util/log.h"

#include <float.h>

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
/* After a save has failed, one alert in this time tries again. */
#define RETRY_S 10.0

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
	size_t unfinished_count;
	size_t unwritten;    /* saves under way that are an incident's first */
	double failed_at;    /* when a save last did, in monotonic seconds; 0 if it succeeded */
	GHashTable *by_view; /* struct unfinished */
	bool warned_of_disk, warned_of_drops;
};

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
	incidents->failed_at = 0;
	if (incidents->folder && !incidents->saver)
		incidents->saver =
			worker_open(incidents->context->runtime->loop, "incidents", failure);
	return !wanted || (incidents->folder && incidents->saver);
}

static void count_drop(struct incidents *incidents)
{
	incidents->context->runtime->counters.incident_drops++;
	if (incidents->failed_at || incidents->warned_of_drops)
		return;
	incidents->warned_of_drops = true;
	log_warning("some alerts get no incident files, because too many fired at once; raise "
		    "--incident-count or the rules' thresholds, or use a faster disk");
}

static void on_saved(struct job *job)
{
	const struct save *save = (const struct save *) job;
	struct incidents *incidents = save->context;

	incidents->queued_slices -= save->timeline->slice_count;
	incidents->unwritten -= !save->again;
	incidents->failed_at = save->error ? clock_monotonic_s() : 0;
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
	const int64_t from = MAX(record->time - before, model->history.start);

	return (struct period){ from, MIN(MAX(record->time, from) + AFTER_NS, model->now) };
}

/* A short window may have lost the alert's cause by now. The first save is then the better one. */
static bool is_worth_saving(const struct model *model, const struct incident *incident)
{
	const int64_t fired = incident->record->time;

	return !incident->saved ||
	       (model->now > fired && model->history.start <= MAX(fired - NS_PER_S, model->began));
}

/* Returns the work that it took. */
static size_t save_timeline(struct incidents *incidents, const struct view *view,
			    const struct incident *incident)
{
	const struct period period = period_of(&view->host->model, incident->record);
	size_t work = 0;

	if (!is_worth_saving(&view->host->model, incident))
		return 0;

	struct timeline *timeline = capture_timeline(view, incident->record, period, &work);
	struct save *save = save_new(timeline, incident->stem, on_saved);

	save->count_limit = (size_t) incidents->settings->count;
	save->size_limit = (size_t) incidents->settings->size;
	save->context = incidents;
	save->again = incident->saved;
	incidents->queued_slices += timeline->slice_count;
	incidents->unwritten += !save->again;
	worker_submit(incidents->saver, &save->job);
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

	for (size_t work = 0; unfinished;) {
		GQueue *queue = unfinished->fresh.length ? &unfinished->fresh : &unfinished->saved;
		struct incident *incident = g_queue_peek_head(queue);

		if (!incident || (incident->saved && !is_over(incident, view, ending)))
			break;
		/* No later tick will come to write what a record has promised. */
		if (!(ending && !incident->saved) && (work >= limit || !has_room(incidents)))
			break;
		g_queue_pop_head(queue);
		work += WORK_PER_TIMELINE + save_timeline(incidents, view, incident);
		incident->saved = true;
		if (!is_over(incident, view, ending)) {
			g_queue_push_tail(&unfinished->saved, incident);
			continue;
		}
		free_incident(incident);
		incidents->unfinished_count--;
	}
	if (unfinished && ending) {
		incidents->unfinished_count -= unfinished->saved.length;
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

/* More than the folder keeps would only have one another's files deleted. */
static bool can_promise(struct incidents *incidents)
{
	const bool live = incidents->context->runtime->live;

	if ((double) incidents->unfinished_count >=
		    MIN(incidents->settings->count, live ? SAVE_LIMIT : DBL_MAX) ||
	    (live && !has_room(incidents)))
		return false;
	if (!incidents->failed_at)
		return true;
	if (clock_monotonic_s() - incidents->failed_at < RETRY_S)
		return false;
	incidents->failed_at = clock_monotonic_s();
	return true;
}

static char *open_incident(void *self, const struct view *view, const struct record *record)
{
	struct incidents *incidents = self;

	if (!incidents->folder || record->kind->clock != ON_TRACE_TIME)
		return NULL;
	if (!can_promise(incidents)) {
		count_drop(incidents);
		return NULL;
	}

	struct unfinished *unfinished = g_hash_table_lookup(incidents->by_view, view);
	char *stem = folder_stem(incidents->folder, record);
	const struct incident incident = { record_ref(record), g_strdup(stem), false };

	if (!unfinished)
		g_hash_table_insert(incidents->by_view, (gpointer) view,
				    unfinished = g_new0(struct unfinished, 1));
	g_queue_push_tail(&unfinished->fresh, g_memdup2(&incident, sizeof(incident)));
	incidents->unfinished_count++;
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

static size_t owed(const void *self)
{
	return ((const struct incidents *) self)->unwritten;
}

static bool reads_history(const void *self)
{
	return ((const struct incidents *) self)->folder;
}

const struct output_kind incident_output = {
	.options = { options, .size = sizeof(struct incident_settings) },
	.size = sizeof(struct incidents),
	.open = open_incidents,
	.configure = configure,
	.close = close_incidents,
	.acts = true,
	.name_incident = open_incident,
	.reads_history = reads_history,
	.advance = advance,
	.session_ending = finish_session,
	.backlog = backlog,
	.owed = owed,
};
