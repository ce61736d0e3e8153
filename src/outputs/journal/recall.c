#include "src/outputs/journal/recall.h"

enum column {
	ID,
	KEY,
	SUBJECT,
	FIRING,
	RESOLVED,
	CARRIED
};

static void clear_debt(gpointer data)
{
	struct debt *debt = data;

	g_free(debt->recipient);
	record_unref(debt->record);
}

static const struct record *restore(sqlite3_stmt *alert, enum column column,
				    const struct record *fired)
{
	const char *text = journal_text(alert, (int) column);
	g_autoptr(json_t) told = text ? json_loads(text, 0, NULL) : NULL;

	return told ? record_restored(told, journal_text(alert, KEY), journal_text(alert, SUBJECT),
				      fired)
		    : NULL;
}

static void add_debts(struct journal *journal, const struct record *record, GArray *debts)
{
	sqlite3_stmt *rows = journal_query(
		journal,
		"SELECT recipient, min(resolved) FROM debts WHERE id = ? GROUP BY recipient", "t",
		record->id);

	while (journal_next(journal, rows)) {
		const struct debt debt = { g_strdup(journal_text(rows, 0)), record_ref(record),
					   sqlite3_column_int(rows, 1) && record->fired };

		g_array_append_val(debts, debt);
	}
}

GArray *recall(struct journal *journal, struct carried *carried)
{
	GArray *debts = g_array_new(FALSE, FALSE, sizeof(struct debt));
	sqlite3_stmt *rows = journal_query(
		journal,
		"SELECT id, key, subject, firing, resolved, carried FROM alerts"
		" WHERE rowid IN (SELECT rowid FROM alerts WHERE carried UNION"
		" SELECT alerts.rowid FROM debts JOIN alerts USING (id)) ORDER BY rowid",
		"");

	g_array_set_clear_func(debts, clear_debt);
	while (journal_next(journal, rows)) {
		const struct record *fired = restore(rows, FIRING, NULL);
		const struct record *resolved = fired ? restore(rows, RESOLVED, fired) : NULL;

		if (fired && sqlite3_column_int(rows, CARRIED))
			carried_add(carried, fired);
		if (fired)
			add_debts(journal, resolved ? resolved : fired, debts);
		record_unref(resolved);
		record_unref(fired);
	}
	return debts;
}
