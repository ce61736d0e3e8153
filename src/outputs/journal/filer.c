#include "src/outputs/journal/filer.h"

#include "live/system/clock.h"
#include "src/outputs/journal/coverage.h"
#include "src/outputs/journal/scribe.h"
#include "src/outputs/journal/tally.h"
#include "src/render/render.h"
#include "src/render/sentence.h"
#include "src/util/log.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#define DEFAULT_KEEP_NS (30 * (DAY_S * NS_PER_S))
/* An alert that began this soon after the reading did may have begun before, with another id. */
#define UNSURE_START_NS (2 * NS_PER_S)
/* No watcher catches up on a session that ended longer ago. */
#define COVERAGE_KEEP_NS (DAY_S * NS_PER_S)
#define COVERAGE_SESSION_LIMIT 16384

#define AT(member) offsetof(struct journal_settings, member)

/* clang-format off */
static const struct option_row rows[] = {
	{ { "state-dir", "DIR", "The journal of alerts and totals is there", 0 },
	  FOR_WATCH | FOR_ANALYZE | FOR_READING, OPTION_TEXT, .offset = AT(folder) },
	{ { "keep", "TIME", "How long the journal keeps them (30d)", 0 },
	  FOR_WATCH | FOR_ANALYZE, OPTION_QUANTITY, AT(keep), .unit = UNIT_DURATION },
	{ { "journal-size", "SIZE", "The most disk that it takes (1GiB)", 0 },
	  FOR_WATCH | FOR_ANALYZE, OPTION_QUANTITY, AT(size), "1GiB", UNIT_BYTES, 0x1p20, .most = 1e18 },
	{ .uses = 0 },
};
/* clang-format on */

static bool check_keep(void *values, struct failure *failure)
{
	return ((const struct journal_settings *) values)->keep != 0 ||
	       failure_set(failure,
			   "keep = 0 would empty the journal; give a time, such as 10000d for all");
}

const struct option_group journal_options = { rows, sizeof(struct journal_settings),
					      .finish = check_keep };

struct held {
	const struct record *record;
	uint64_t entry; /* its number */
};

struct filer {
	struct runtime *runtime;
	struct alerts *alerts;
	struct filer_sink sink;
	bool configured;
	char *folder;
	int lock;

	/* These are NULL without a journal. */
	struct scribe *scribe;
	GHashTable *coverage;
	GHashTable *tallies; /* by view */
	GArray *debts;	     /* until they are collected */
	GQueue held;
};

struct filer *filer_new(struct runtime *runtime, struct alerts *alerts,
			const struct filer_sink *sink)
{
	return g_memdup2(&(struct filer){ runtime, alerts, *sink, .lock = -1 },
			 sizeof(struct filer));
}

static void pass_up_to(void *context, uint64_t count)
{
	struct filer *filer = context;

	while (filer->held.head && ((const struct held *) filer->held.head->data)->entry <= count) {
		g_autofree struct held *held = g_queue_pop_head(&filer->held);

		filer->sink.pass(filer->sink.context, held->record);
		record_unref(held->record);
	}
}

void filer_free(struct filer *filer)
{
	for (struct held *held; (held = g_queue_pop_head(&filer->held)); g_free(held))
		record_unref(held->record);
	scribe_close(filer->scribe);
	g_clear_pointer(&filer->tallies, g_hash_table_unref);
	g_clear_pointer(&filer->coverage, g_hash_table_unref);
	g_clear_pointer(&filer->debts, g_array_unref);
	if (filer->lock >= 0)
		close(filer->lock);
	g_free(filer->folder);
	g_free(filer);
}

/* Two watchers would each carry on the other's alerts. */
static bool take_folder(struct filer *filer, struct failure *failure)
{
	if (g_mkdir_with_parents(filer->folder, 0750) ||
	    (filer->lock = open(filer->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return failure_set(failure, "cannot use the folder %s: %s; check --state-dir",
				   filer->folder, strerror(errno));
	return !filer->runtime->live || !flock(filer->lock, LOCK_EX | LOCK_NB) ||
	       failure_set(failure,
			   "another watcher has the journal in %s; stop it, or use --dry-run or "
			   "another --state-dir",
			   filer->folder);
}

/* A full disk does not keep a watcher from watching. */
static bool open_journal(struct filer *filer, struct failure *failure)
{
	g_autoptr(journal_handle) journal = journal_new(filer->folder, true);

	journal_begin(journal);
	filer->coverage = coverage_load(journal);
	if (filer->runtime->live)
		filer->debts = recall(journal, &filer->alerts->carried);
	if (!journal_end(journal, failure) &&
	    !(filer->runtime->live && journal_may_recover(journal)))
		return false;
	if (filer->alerts->carried.records.length)
		log_info("carrying on %u alert%s of the last watcher",
			 filer->alerts->carried.records.length,
			 filer->alerts->carried.records.length > 1 ? "s" : "");
	filer->tallies = g_hash_table_new_full(NULL, NULL, NULL, tally_free);
	filer->scribe = scribe_open(filer->runtime, journal, pass_up_to, filer, failure);
	return filer->scribe;
}

/* A recording may be older than anything else there, so filing one deletes nothing unasked. */
bool filer_configure(struct filer *filer, const struct journal_settings *settings,
		     struct failure *failure)
{
	const int64_t usual = filer->runtime->live ? DEFAULT_KEEP_NS : 0;

	if (filer->configured && g_strcmp0(settings->folder, filer->folder) != 0)
		return failure_set(failure, "the journal cannot be opened, closed or moved by a "
					    "reload; restart instead");
	if (!filer->configured && (filer->folder = g_strdup(settings->folder)) &&
	    !(take_folder(filer, failure) && open_journal(filer, failure)))
		return false;
	filer->configured = true;
	if (filer->scribe)
		scribe_limit(filer->scribe,
			     (struct journal_limits){ settings->keep > 0 ? (int64_t) settings->keep
									 : usual,
						      (int64_t) settings->size });
	return true;
}

bool filer_can_hand_over(const struct filer *filer)
{
	return filer->scribe && !scribe_is_failing(filer->scribe);
}

/* A hook's command may hold a secret. */
static char *disguise(const char *recipient)
{
	return g_compute_checksum_for_string(G_CHECKSUM_SHA256, recipient, -1);
}

static GPtrArray *list_recipients(const struct filer *filer)
{
	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);

	if (filer->runtime->live)
		filer->sink.list_recipients(filer->sink.context, names);
	return names;
}

static void add_receipt(const struct filer *filer, const char *disguised,
			const struct record *record)
{
	struct entry *entry = entry_new(ENTRY_RECEIPT);

	entry->receipt = (struct receipt_entry){ entry_text(entry, record->id),
						 entry_text(entry, disguised), record->fired };
	scribe_add(filer->scribe, entry);
}

void filer_sign(struct filer *filer, const char *recipient, const struct record *record)
{
	g_autofree char *disguised =
		filer->scribe && filer->runtime->live ? disguise(recipient) : NULL;

	if (disguised)
		add_receipt(filer, disguised, record);
}

void filer_collect(struct filer *filer,
		   void (*resume)(void *context, const char *recipient, const struct debt *debt))
{
	if (!filer->debts)
		return;

	g_autoptr(GArray) debts = g_steal_pointer(&filer->debts);
	g_autoptr(GPtrArray) names = list_recipients(filer);
	g_autoptr(GHashTable) present =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	guint cancelled = 0;

	for (guint i = 0; i < names->len; i++)
		g_hash_table_insert(present, disguise(names->pdata[i]), names->pdata[i]);
	for (guint i = 0; i < debts->len; i++) {
		const struct debt *debt = &g_array_index(debts, struct debt, i);
		const char *name = g_hash_table_lookup(present, debt->recipient);

		if (name) {
			resume(filer->sink.context, name, debt);
			continue;
		}
		add_receipt(filer, debt->recipient, debt->record);
		if (debt->record->fired)
			add_receipt(filer, debt->recipient, debt->record->fired);
		cancelled++;
	}
	if (cancelled)
		log_warning("%u alerts will not be told to a hook or an Alertmanager that is no "
			    "longer configured",
			    cancelled);
}

static const char *keep_json(struct entry *entry, const json_t *object)
{
	g_autofree char *line = json_line(object);

	return entry_text(entry, g_strchomp(line));
}

static struct entry *entry_of(const struct record *record, bool is_live, const char *debtors)
{
	const struct record *fired = record->fired ? record->fired : record;
	g_autoptr(json_t) firing = render_record(fired);
	g_autoptr(json_t) resolved = record->fired ? render_record(record) : NULL;
	g_autofree char *host = view_host_label(record->host, record->boot);
	g_autofree char *subject = sentence_subject(fired);
	struct entry *entry = entry_new(ENTRY_ALERT);

	entry->alert.id = entry_text(entry, record->id);
	entry->alert.rule = record->kind->name;
	entry->alert.name = entry_text(entry, record->name);
	entry->alert.key = entry_text(entry, record->key);
	entry->alert.subject = entry_text(entry, subject);
	entry->alert.host = entry_text(entry, host);
	entry->alert.vm = entry_text(entry, json_get_text(firing, "vm", NULL));
	entry->alert.vm_uuid = entry_text(entry, json_get_text(firing, "vm_uuid", NULL));
	entry->alert.since = record->since;
	entry->alert.fired_at = fired->time;
	entry->alert.resolved_at = resolved ? record->time : 0;
	entry->alert.firing = keep_json(entry, firing);
	entry->alert.resolved = resolved ? keep_json(entry, resolved) : NULL;
	entry->alert.is_live = is_live;
	entry->alert.debtors = entry_text(entry, debtors);
	return entry;
}

void filer_deliver(struct filer *filer, const struct record *record)
{
	if (!filer->scribe) {
		filer->sink.pass(filer->sink.context, record);
		return;
	}

	g_autoptr(GPtrArray) names = list_recipients(filer);
	g_autoptr(GString) debtors = g_string_new(NULL);

	for (guint i = 0; i < names->len; i++) {
		g_autofree char *disguised = disguise(names->pdata[i]);

		g_string_append_printf(debtors, "%s\n", disguised);
	}

	const struct held held = { record_ref(record),
				   scribe_add(filer->scribe, entry_of(record, filer->runtime->live,
								      debtors->str)) };

	g_queue_push_tail(&filer->held, g_memdup2(&held, sizeof(held)));
	if (!filer->runtime->live || scribe_is_failing(filer->scribe))
		pass_up_to(filer, held.entry);
}

static GArray *coverage_for(const struct filer *filer, const struct view *view)
{
	g_autofree char *host = view_host_label(view->host_name, view->boot);

	if (filer->runtime->live && g_hash_table_size(filer->coverage) > COVERAGE_SESSION_LIMIT)
		coverage_forget(filer->coverage, clock_wall_ns() - COVERAGE_KEEP_NS);
	return coverage_of(filer->coverage, host, view->session_name);
}

/* What came and went while no watcher ran is told to nobody, but the morning after has it. */
void filer_overhear(struct filer *filer, const struct view *view, const struct record *record)
{
	if (!filer->scribe || !filer->runtime->live ||
	    record->since < view->host->model.began + UNSURE_START_NS)
		return;

	g_autoptr(GArray) coverage = coverage_for(filer, view);

	if (!coverage_overlaps(coverage, record->fired->time - 1, record->fired->time))
		scribe_add(filer->scribe, entry_of(record, false, ""));
}

void filer_advance(struct filer *filer, const struct view *view, bool ending)
{
	if (!filer->scribe || !view->host->model.began ||
	    !(view->host->model.kinds & EVENT_BIT(EVENT_SWITCH)))
		return;

	struct tally *tally = g_hash_table_lookup(filer->tallies, view);

	if (!tally) {
		g_autoptr(GArray) coverage = coverage_for(filer, view);

		g_hash_table_insert(filer->tallies, (gpointer) view,
				    tally = tally_new(view, coverage));
	}

	struct entry *period = tally_advance(tally, ending);

	if (period)
		scribe_add(filer->scribe, period);
	if (ending)
		g_hash_table_remove(filer->tallies, view);
}

size_t filer_backlog(const struct filer *filer)
{
	return filer->scribe ? scribe_backlog(filer->scribe) : 0;
}
