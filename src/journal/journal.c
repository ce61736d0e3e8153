#include "src/journal/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

#define APPLICATION_ID 0x7363776a
#define BUSY_PATIENCE_MS 5000

/* Times are ns since the epoch, but those of `totals`, which are seconds. */
static const char schema[] =
	"CREATE TABLE alerts (id TEXT PRIMARY KEY, host TEXT, vm TEXT, vm_uuid TEXT,"
	" rule TEXT NOT NULL, name TEXT NOT NULL, since INTEGER NOT NULL,"
	" fired_at INTEGER NOT NULL, resolved_at INTEGER, carried INTEGER NOT NULL,"
	" key TEXT NOT NULL, subject TEXT NOT NULL, firing TEXT NOT NULL, resolved TEXT);"
	"CREATE INDEX alerts_by_start ON alerts (since, resolved_at, host, vm, vm_uuid);"
	"CREATE INDEX alerts_by_end ON alerts (coalesce(resolved_at, fired_at));"
	"CREATE INDEX alerts_carried ON alerts (carried) WHERE carried;"
	"CREATE TABLE debts (id TEXT, resolved INTEGER, recipient TEXT,"
	" PRIMARY KEY (id, resolved, recipient)) WITHOUT ROWID;"
	"CREATE TABLE subjects (id INTEGER PRIMARY KEY, host TEXT NOT NULL, kind INTEGER NOT NULL,"
	" name TEXT NOT NULL, uuid TEXT NOT NULL, UNIQUE (host, kind, name, uuid));"
	"CREATE TABLE totals (span INTEGER, time INTEGER, subject INTEGER,"
	" stolen INTEGER NOT NULL, busy INTEGER NOT NULL, seen INTEGER NOT NULL,"
	" PRIMARY KEY (span, time, subject)) WITHOUT ROWID;"
	"CREATE TABLE coverage (host TEXT, session TEXT, first INTEGER, last INTEGER NOT NULL,"
	" PRIMARY KEY (host, session, first)) WITHOUT ROWID;"
	"CREATE TABLE facts (name TEXT PRIMARY KEY, value) WITHOUT ROWID;"
	"PRAGMA application_id = " G_STRINGIFY(APPLICATION_ID) ";"
							       "PRAGMA user_version = " G_STRINGIFY(
								       JOURNAL_VERSION) ";";

static const char *remedy_for(const struct journal *journal)
{
	switch (journal->error) {
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
		return "move it aside, or mend it with sqlite3's .recover";
	case SQLITE_BUSY:
		return "end the program that holds it";
	case SQLITE_FULL:
	case SQLITE_IOERR:
		return "make room on its disk, or lower --journal-size";
	default:
		return journal->writable
			       ? "check --state-dir and its permissions"
			       : "check --state-dir, or read it as its owner or with sudo";
	}
}

static bool check(struct journal *journal, int result)
{
	if (journal->error || result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
		return !journal->error;
	journal->error = result & 0xff;
	return failure_set(&journal->failure, "cannot %s the journal %s: %s; %s",
			   journal->writable ? "write to" : "read", journal->path,
			   sqlite3_errstr(result), remedy_for(journal));
}

static void execute(struct journal *journal, const char *sql)
{
	if (!journal->error)
		check(journal, sqlite3_exec(journal->db, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct journal *journal, const char *sql, const char *types,
			     va_list values)
{
	sqlite3_stmt *statement = g_hash_table_lookup(journal->statements, sql);

	if (journal->error ||
	    (!statement &&
	     !check(journal, sqlite3_prepare_v2(journal->db, sql, -1, &statement, NULL))))
		return NULL;
	g_hash_table_insert(journal->statements, (gpointer) sql, statement);
	for (int i = 0; types[i]; i++)
		check(journal,
		      types[i] == 'i'
			      ? sqlite3_bind_int64(statement, i + 1, va_arg(values, int64_t))
			      : sqlite3_bind_text(statement, i + 1, va_arg(values, const char *),
						  -1, SQLITE_TRANSIENT));
	return statement;
}

sqlite3_stmt *journal_query(struct journal *journal, const char *sql, const char *types, ...)
{
	va_list values;

	va_start(values, types);

	sqlite3_stmt *rows = prepare(journal, sql, types, values);

	va_end(values);
	return rows;
}

bool journal_next(struct journal *journal, sqlite3_stmt *rows)
{
	const int result = journal->error ? journal->error : sqlite3_step(rows);

	if (check(journal, result) && result == SQLITE_ROW)
		return true;
	sqlite3_reset(rows);
	return false;
}

int64_t journal_run(struct journal *journal, const char *sql, const char *types, ...)
{
	va_list values;
	int64_t first = 0;

	va_start(values, types);

	sqlite3_stmt *rows = prepare(journal, sql, types, values);

	va_end(values);
	for (bool is_first = true; journal_next(journal, rows); is_first = false)
		first = is_first ? sqlite3_column_int64(rows, 0) : first;
	return first;
}

static void disconnect(struct journal *journal)
{
	GHashTableIter each;
	gpointer statement;

	for (g_hash_table_iter_init(&each, journal->statements);
	     g_hash_table_iter_next(&each, NULL, &statement); g_hash_table_iter_remove(&each))
		sqlite3_finalize(statement);
	sqlite3_close(g_steal_pointer(&journal->db));
}

static void refuse(struct journal *journal, const char *why)
{
	if (!journal->error)
		failure_set(&journal->failure, "%s %s", journal->path, why);
	journal->error = journal->error ? journal->error : SQLITE_MISMATCH;
}

/* Returns whether it is still empty. */
static bool check_version(struct journal *journal)
{
	const int64_t version = journal_run(journal, "PRAGMA user_version", "");
	const bool is_empty = !journal_run(journal, "SELECT count(*) FROM sqlite_schema", "");

	if (is_empty && !journal->writable)
		refuse(journal, "holds nothing yet; run a watcher with that --state-dir");
	else if (!is_empty && journal_run(journal, "PRAGMA application_id", "") != APPLICATION_ID)
		refuse(journal, "is another program's; choose another --state-dir");
	else if (version > JOURNAL_VERSION)
		refuse(journal, "is of a later schedwatch; upgrade, or choose another --state-dir");
	return is_empty;
}

/* It has the names of guests and programs, so it is not for every user. */
static void create_file(struct journal *journal)
{
	const int fd = open(journal->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);

	if (fd >= 0)
		close(fd);
	else if (errno == ENOSPC || errno == EDQUOT)
		check(journal, SQLITE_FULL);
}

/* A commit outlasts SIGKILL at once, and a power cut loses only the latest. */
static void connect_to_file(struct journal *journal)
{
	int keep_log = 1; /* so that a reader need not be able to make its files */

	if (journal->writable)
		create_file(journal);
	else if (access(journal->path, F_OK) && errno == ENOENT)
		refuse(journal, "does not exist; give the --state-dir that the watcher has");
	if (journal->error ||
	    !check(journal,
		   sqlite3_open_v2(journal->path, &journal->db,
				   journal->writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY,
				   NULL)))
		return;
	sqlite3_busy_timeout(journal->db, BUSY_PATIENCE_MS);
	sqlite3_file_control(journal->db, "main", SQLITE_FCNTL_PERSIST_WAL, &keep_log);
	check_version(journal);
	/* A report's charts come back to the same pages for each subject. */
	if (!journal->writable) {
		execute(journal, "PRAGMA cache_size = -65536");
		return;
	}
	execute(journal, "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
			 "PRAGMA journal_size_limit = 4194304; BEGIN IMMEDIATE");
	if (check_version(journal))
		execute(journal, schema);
	execute(journal, "COMMIT");
}

void journal_begin(struct journal *journal)
{
	journal->error = SQLITE_OK;
	if (!journal->db) {
		connect_to_file(journal);
		if (journal->error)
			disconnect(journal);
	}
	execute(journal, journal->writable ? "BEGIN IMMEDIATE" : "BEGIN");
}

bool journal_end(struct journal *journal, struct failure *failure)
{
	execute(journal, "COMMIT");
	if (!journal->error)
		return true;
	disconnect(journal);
	*failure = journal->failure;
	return false;
}

bool journal_may_recover(const struct journal *journal)
{
	return journal->error == SQLITE_FULL || journal->error == SQLITE_IOERR ||
	       journal->error == SQLITE_BUSY;
}

void journal_reach(struct journal *journal, int64_t *first, int64_t *last)
{
	*first = journal_run(journal,
			     "SELECT min(time) FROM (SELECT min(first) AS time FROM coverage"
			     " UNION ALL SELECT min(since) FROM alerts)",
			     "");
	*last = journal_run(journal,
			    "SELECT max(time) FROM (SELECT max(last) AS time FROM coverage"
			    " UNION ALL SELECT max(coalesce(resolved_at, fired_at)) FROM alerts)",
			    "");
}

struct journal *journal_new(const char *folder, bool writable)
{
	struct journal *journal = g_atomic_rc_box_new0(struct journal);
	g_autofree char *path = g_build_filename(folder, JOURNAL_FILE, NULL);

	journal->path = g_canonicalize_filename(path, NULL);
	journal->writable = writable;
	journal->statements = g_hash_table_new(NULL, NULL);
	return journal;
}

struct journal *journal_ref(struct journal *journal)
{
	return g_atomic_rc_box_acquire(journal);
}

static void clear(gpointer data)
{
	struct journal *journal = data;

	disconnect(journal);
	g_hash_table_unref(journal->statements);
	g_free(journal->path);
}

void journal_unref(struct journal *journal)
{
	if (journal)
		g_atomic_rc_box_release_full(journal, clear);
}
