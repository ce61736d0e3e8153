#include "src/report/past_alerts.h"

#define RECORDS_AT_ONCE 256

struct place {
	int64_t time, row;
	bool resolved;
};

static int by_time(gconstpointer a, gconstpointer b)
{
	const struct place *x = a, *y = b;

	return (x->time > y->time) - (x->time < y->time);
}

static GArray *find_records(struct journal *journal, const struct inquiry *inquiry)
{
	GArray *places = g_array_new(FALSE, FALSE, sizeof(struct place));
	sqlite3_stmt *rows = journal_query(
		journal,
		"SELECT rowid, fired_at, resolved_at, host, vm, vm_uuid, rule, name FROM alerts"
		" WHERE since < ?2 AND coalesce(resolved_at, ?1) >= ?1 ORDER BY since",
		"ii", inquiry->from, inquiry->to);

	while (journal_next(journal, rows)) {
		const int64_t row = sqlite3_column_int64(rows, 0);
		const struct place pair[] = { { sqlite3_column_int64(rows, 1), row, false },
					      { sqlite3_column_int64(rows, 2), row, true } };

		if (selector_takes(inquiry->host, journal_text(rows, 3), NULL) &&
		    (!inquiry->vm || journal_text(rows, 4) || journal_text(rows, 5)) &&
		    selector_takes(inquiry->vm, journal_text(rows, 4), journal_text(rows, 5)) &&
		    selector_takes(inquiry->rule, journal_text(rows, 6), journal_text(rows, 7)))
			g_array_append_vals(places, pair, pair[1].time ? 2 : 1);
	}
	g_array_sort(places, by_time);
	return places;
}

/* One that has been pruned meanwhile is left out. */
static void read_record(struct journal *journal, const struct place *place, GPtrArray *records)
{
	sqlite3_stmt *rows = journal_query(
		journal, "SELECT firing, resolved FROM alerts WHERE rowid = ?", "i", place->row);

	while (journal_next(journal, rows))
		g_ptr_array_add(records,
				g_strconcat(journal_text(rows, place->resolved), "\n", NULL));
}

bool past_alerts_read(struct journal *journal, const struct inquiry *inquiry,
		      bool (*take)(void *context, const char *record), void *context,
		      struct failure *failure)
{
	journal_begin(journal);

	g_autoptr(GArray) places = find_records(journal, inquiry);

	if (!journal_end(journal, failure))
		return false;
	for (guint next = 0; next < places->len;) {
		g_autoptr(GPtrArray) records = g_ptr_array_new_with_free_func(g_free);

		journal_begin(journal);
		while (next < places->len && records->len < RECORDS_AT_ONCE)
			read_record(journal, &g_array_index(places, struct place, next++), records);
		if (!journal_end(journal, failure))
			return false;
		for (guint i = 0; i < records->len; i++)
			if (!take(context, records->pdata[i]))
				return true;
	}
	return true;
}
