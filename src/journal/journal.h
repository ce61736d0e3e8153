/* The journal's SQLite file: its schema, and one way to run a statement. Every call may block. */
#pragma once

#include "live/system/failure.h"

#include <glib.h>
#include <sqlite3.h>
#include <stdint.h>

#define JOURNAL_FILE "journal.db"
#define JOURNAL_VERSION 1

/* Totals are kept over each of these, in seconds, so that a long range takes few rows. */
#define MINUTE_S 60
#define HOUR_S 3600
#define DAY_S 86400

/* What a row of totals is of. The numbers are stored. */
enum total_kind {
	TOTAL_HOST = 0,
	TOTAL_CPU = 1,
	TOTAL_GUEST = 2,
	TOTAL_GUEST_AS_CULPRIT = 3,
	TOTAL_HOST_TASK = 4,
};

/* In ns. A culprit has only `stolen`, which it took; a guest has no `seen`. */
struct total {
	int64_t stolen, busy, seen;
};

/* For one thread at a time. After an error nothing more is run, until journal_end(). */
struct journal {
	sqlite3 *db; /* NULL until journal_connect() has succeeded */
	char *path;
	bool writable;
	GHashTable *statements;
	int error; /* SQLite's first, or SQLITE_OK */
	struct failure failure;
};

/* Touches no file yet. The last unref closes it, on any thread, and accepts NULL. */
struct journal *journal_new(const char *folder, bool writable);
struct journal *journal_ref(struct journal *journal);
void journal_unref(struct journal *journal);
typedef struct journal journal_handle;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(journal_handle, journal_unref)

/* Begins a transaction. The file is opened first if need be, and made if it is writable. */
void journal_begin(struct journal *journal);
/* Commits, or after an error rolls back and says why. `error` stays until the next beginning. */
bool journal_end(struct journal *journal, struct failure *failure);
/* Whether that error may go away by itself, as that of a full disk. */
bool journal_may_recover(const struct journal *journal);

/*
 * `sql` is a constant. `types` has a letter for each parameter: i for an int64_t, and t for a text,
 * which may be NULL. Read the rows with journal_next() until it is false.
 */
sqlite3_stmt *journal_query(struct journal *journal, const char *sql, const char *types, ...);
bool journal_next(struct journal *journal, sqlite3_stmt *rows);
/* The same, for the first column of the first row; 0 if there is none. */
int64_t journal_run(struct journal *journal, const char *sql, const char *types, ...);

/* NULL for NULL. It lasts until the next row. */
static inline const char *journal_text(sqlite3_stmt *rows, int column)
{
	return (const char *) sqlite3_column_text(rows, column);
}

/* The first and the last time that it has anything of, in ns; both 0 if it is empty. */
void journal_reach(struct journal *journal, int64_t *first, int64_t *last);
