#include "src/journal/pruning.h"

#include "providers/event.h"

#define HOUR_NS (HOUR_S * NS_PER_S)
#define ALERTS_AT_ONCE 1024

int64_t journal_minutes_from(struct journal *journal)
{
	return journal_run(journal, "SELECT value FROM facts WHERE name = 'minutes_from'", "");
}

/* In ns; INT64_MAX if there are none. */
static int64_t oldest_totals(struct journal *journal, int64_t span)
{
	const int64_t later =
		journal_run(journal, "SELECT min(time) + 1 FROM totals WHERE span = ?", "i", span);

	return later ? (later - 1) * NS_PER_S : INT64_MAX;
}

static void delete_totals(struct journal *journal, int64_t span, int64_t before)
{
	journal_run(journal, "DELETE FROM totals WHERE span = ?1 AND time <= ?2 - ?1", "ii", span,
		    before / NS_PER_S);
}

/* Deletes the totals of the oldest hour, as far as `cutoff`. False if there were none. */
static bool drop_hour(struct journal *journal, int64_t cutoff)
{
	const int64_t oldest = oldest_totals(journal, HOUR_S);
	const int64_t before = oldest < cutoff ? MIN(cutoff, oldest + HOUR_NS) : cutoff;

	delete_totals(journal, MINUTE_S, before);
	delete_totals(journal, HOUR_S, before);
	delete_totals(journal, DAY_S, before);
	if (sqlite3_changes(journal->db))
		journal_run(journal,
			    "DELETE FROM subjects WHERE id NOT IN (SELECT subject FROM totals "
			    "WHERE span = ?)",
			    "i", (int64_t) DAY_S);
	journal_run(journal, "DELETE FROM coverage WHERE last <= ?", "i", before);
	journal_run(journal, "UPDATE coverage SET first = ?1 WHERE first < ?1", "i", before);
	return oldest <= cutoff - HOUR_NS;
}

static bool drop_alerts(struct journal *journal, int64_t cutoff, int64_t count)
{
	journal_run(journal,
		    "DELETE FROM alerts WHERE rowid IN (SELECT rowid FROM alerts"
		    " WHERE coalesce(resolved_at, fired_at) < ? AND NOT carried"
		    " AND id NOT IN (SELECT id FROM debts) ORDER BY coalesce(resolved_at, "
		    "fired_at) LIMIT ?)",
		    "ii", cutoff, count);
	return !journal->error && sqlite3_changes(journal->db);
}

static bool drop_minutes(struct journal *journal, int64_t newest)
{
	const int64_t oldest = oldest_totals(journal, MINUTE_S) / HOUR_NS * HOUR_NS;

	if (oldest > newest - 2 * HOUR_NS)
		return false;
	delete_totals(journal, MINUTE_S, oldest + HOUR_NS);
	journal_run(journal, "INSERT OR REPLACE INTO facts VALUES ('minutes_from', ?)", "i",
		    MAX(journal_minutes_from(journal), oldest / NS_PER_S + HOUR_S));
	return true;
}

/* The pages that it frees are used again, so the file stops growing. */
static bool make_room(struct journal *journal, int64_t size, int64_t newest)
{
	const int64_t page = journal_run(journal, "PRAGMA page_size", "");
	const int64_t pages = journal_run(journal, "PRAGMA page_count", "") -
			      journal_run(journal, "PRAGMA freelist_count", "");
	const int64_t hour = MIN(oldest_totals(journal, HOUR_S), newest) + HOUR_NS;

	return pages * page > size / 10 * 9 &&
	       (drop_minutes(journal, newest) ||
		drop_alerts(journal, hour, CLAMP(size >> 17, 1, ALERTS_AT_ONCE)) ||
		(hour <= newest && drop_hour(journal, hour)));
}

bool journal_prune(struct journal *journal, struct journal_limits limits, int64_t now)
{
	int64_t first, last;

	journal_reach(journal, &first, &last);

	const int64_t cutoff = MIN(last, now) - limits.keep;

	if (journal->error)
		return false;
	if (limits.keep && first < cutoff &&
	    (drop_alerts(journal, cutoff, ALERTS_AT_ONCE) || drop_hour(journal, cutoff)))
		return !journal->error;
	return make_room(journal, limits.size, last) && !journal->error;
}
