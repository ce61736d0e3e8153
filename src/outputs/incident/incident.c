/*
 * --incident-dir. An alert is only given its paths when it fires. Its timeline is copied once all
 * the alerts of that tick are out, and again when what followed it is known.
 */
#include "src/outputs/incident/capture.h"
#include "src/outputs/incident/folder.h"
#include "src/outputs/incident/saver.h"
#include "src/util/log.h"

/* A timeline begins this long before the trouble did, within the limit before the alert. */
#define LEAD_NS (2 * NS_PER_S)
#define BEFORE_LIMIT_NS (8 * NS_PER_S)
#define AFTER_NS (2 * NS_PER_S)

/* When live, copying stops for a tick once it has read this many spans. */
#define TICK_WORK_LIMIT 16384
#define ENDING_WORK_LIMIT (64 * TICK_WORK_LIMIT)
#define WORK_PER_TIMELINE 1024 /* besides its spans */

struct incident {
	struct occasion occasion;
	char *stem;
	bool saved; /* as far as it had come */
};

/* What is kept for one session. */
struct casebook {
	GQueue fresh, saved; /* incidents that await their first and their last save */
};

struct incidents {
	struct monitor *monitor;
	char *folder;	       /* NULL unless incidents are wanted */
	struct saver *saver;   /* NULL until they first are */
	GHashTable *casebooks; /* by session */
	bool warned_of_disk, warned_of_drops;
};

static void free_incident(gpointer data)
{
	struct incident *incident = data;

	json_decref(incident->occasion.record);
	g_free(incident->stem);
	g_free(incident);
}

static void free_casebook(gpointer data)
{
	struct casebook *book = data;

	g_queue_clear_full(&book->fresh, free_incident);
	g_queue_clear_full(&book->saved, free_incident);
	g_free(book);
}

static struct casebook *casebook_of(struct incidents *incidents, const struct session *session)
{
	struct casebook *book = g_hash_table_lookup(incidents->casebooks, session);

	if (!book) {
		book = g_new0(struct casebook, 1);
		g_hash_table_insert(incidents->casebooks, (gpointer) session, book);
	}
	return book;
}

static void *open_incidents(struct monitor *monitor)
{
	struct incidents *incidents = g_new0(struct incidents, 1);

	incidents->monitor = monitor;
	incidents->casebooks = g_hash_table_new_full(NULL, NULL, NULL, free_casebook);
	return incidents;
}

static void close_incidents(void *output)
{
	struct incidents *incidents = output;

	saver_close(incidents->saver);
	g_hash_table_unref(incidents->casebooks);
	g_free(incidents->folder);
	g_free(incidents);
}

static bool configure(void *output, struct failure *failure)
{
	struct incidents *incidents = output;
	const char *wanted = incidents->monitor->config->incident_dir;
	char *folder = wanted ? folder_prepare(wanted, failure) : NULL;

	if (wanted && !folder)
		return false;
	g_free(incidents->folder);
	incidents->folder = folder;
	incidents->warned_of_disk = false;
	if (folder && !incidents->saver)
		incidents->saver = saver_open();
	return true;
}

static void count_drops(struct incidents *incidents, uint64_t count)
{
	incidents->monitor->counters.incident_drops += count;
	if (!count || incidents->warned_of_drops)
		return;
	incidents->warned_of_drops = true;
	log_warning("some alerts get no incident files, because too many fired at once; raise "
		    "--incident-count or the rules' thresholds, or use a faster disk");
}

static void report_failures(struct incidents *incidents)
{
	const int error =
		saver_take_failures(incidents->saver, &incidents->monitor->counters.incident_drops);

	if (!error || incidents->warned_of_disk || !incidents->folder)
		return;
	incidents->warned_of_disk = true;
	log_warning("cannot save an incident in %s: %s; alerts go on without their files until "
		    "the folder has room and can be written to",
		    incidents->folder, g_strerror(error));
}

static struct period period_of(const struct session *session, const struct occasion *occasion)
{
	const struct host *host = session->host;
	const int64_t before =
		CLAMP(occasion->fired - occasion->since + LEAD_NS, LEAD_NS, BEFORE_LIMIT_NS);

	return (struct period){ MAX(occasion->fired - before,
				    MAX(host->model.history.start, session->host->model.began)),
				MIN(occasion->fired + AFTER_NS, host->model.now) };
}

/* A short window may have lost the alert's cause by now. The first save is then the better one. */
static bool is_worth_saving(const struct session *session, const struct incident *incident)
{
	const int64_t fired = incident->occasion.fired, start = session->host->model.history.start;

	if (!incident->saved)
		return start <= fired;
	return session->host->model.now > fired &&
	       start <= MAX(fired - NS_PER_S, session->host->model.began);
}

/* Saves the queue's first incident, and moves it on. Returns the work that it took. */
static size_t save_next(struct incidents *incidents, const struct session *session,
			struct casebook *book, GQueue *queue, bool ending)
{
	const struct config *config = incidents->monitor->config;
	struct incident *incident = g_queue_pop_head(queue);
	const struct period period = period_of(session, &incident->occasion);
	size_t work = WORK_PER_TIMELINE;

	if (is_worth_saving(session, incident))
		saver_put(incidents->saver,
			  (struct save){
				  capture_timeline(session, &incident->occasion, period, &work),
				  g_strdup(incident->stem), (size_t) config->incident_count,
				  (size_t) config->incident_size, incident->saved });
	else
		count_drops(incidents, !incident->saved);
	incident->saved = true;
	if (ending || period.to == incident->occasion.fired + AFTER_NS)
		free_incident(incident);
	else
		g_queue_push_tail(&book->saved, incident);
	return work;
}

/* The queue whose first incident is due, or NULL. */
static GQueue *due_queue(struct casebook *book, int64_t now, bool ending)
{
	const struct incident *oldest = g_queue_peek_head(&book->saved);

	if (book->fresh.length)
		return &book->fresh;
	return oldest && (ending || now >= oldest->occasion.fired + AFTER_NS) ? &book->saved : NULL;
}

/* When live, what does not fit in this tick's work or in the queue waits for a later tick. */
static void advance(void *output, const struct session *session, bool ending)
{
	struct incidents *incidents = output;

	if (!incidents->saver)
		return;

	const bool patient = incidents->monitor->mode == MONITOR_RECORDED;
	const size_t limit = patient ? SIZE_MAX : ending ? ENDING_WORK_LIMIT : TICK_WORK_LIMIT;
	struct casebook *book = casebook_of(incidents, session);
	GQueue *queue;

	for (size_t work = 0; work < limit &&
			      (queue = due_queue(book, session->host->model.now, ending)) &&
			      saver_has_room(incidents->saver, patient);)
		work += save_next(incidents, session, book, queue, ending);
	report_failures(incidents);
	if (ending) {
		count_drops(incidents, book->fresh.length);
		g_hash_table_remove(incidents->casebooks, session);
	}
}

static bool is_about_trace(const json_t *record)
{
	for (const struct rule_kind *const *kind = rule_kinds; *kind; kind++)
		if (!strcmp((*kind)->name, json_get_text(record, "rule", "")))
			return (*kind)->clock == ON_TRACE_TIME;
	return false;
}

static void deliver(void *output, const struct session *session, json_t *record)
{
	struct incidents *incidents = output;
	const struct monitor *monitor = incidents->monitor;

	if (!incidents->folder || !session || !is_about_trace(record) ||
	    strcmp(json_get_text(record, "state", ""), "firing") != 0)
		return;

	struct casebook *book = casebook_of(incidents, session);
	struct incident *incident = g_new0(struct incident, 1);

	incident->occasion =
		(struct occasion){ json_incref(record), .fired = session->host->model.now };
	incident->occasion.since = json_get_time(record, "since", 0);
	incident->stem = folder_stem(incidents->folder, record);
	json_put(record, "incident",
		 json_pack("{ss+ ss+}", "svg", incident->stem, INCIDENT_SVG, "trace",
			   incident->stem, INCIDENT_TRACE));
	g_queue_push_tail(&book->fresh, incident);
	/* The files of the oldest would only be deleted to make room for the rest. */
	while (book->fresh.length + book->saved.length > monitor->config->incident_count) {
		count_drops(incidents, !book->saved.length);
		free_incident(g_queue_pop_head(book->saved.length ? &book->saved : &book->fresh));
	}
	/* A recording can wait, so that its hooks are sure to find the files. */
	if (monitor->mode == MONITOR_RECORDED && monitor->config->hooks->len) {
		advance(incidents, session, false);
		saver_wait(incidents->saver);
	}
}

/* The last failures are reported here, since the log's output closes before this one. */
static size_t backlog(void *output)
{
	struct incidents *incidents = output;
	const size_t count = incidents->saver ? saver_backlog(incidents->saver) : 0;

	if (incidents->saver)
		report_failures(incidents);
	return count;
}

const struct output_kind incident_output = {
	.open = open_incidents,
	.close = close_incidents,
	.configure = configure,
	.deliver = deliver,
	.advance = advance,
	.backlog = backlog,
};
