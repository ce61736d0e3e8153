#include "src/journal/entry.h"

#include "providers/event.h"

#include <string.h>

struct entry *entry_new(enum entry_kind kind)
{
	struct entry *entry = g_new0(struct entry, 1);

	entry->kind = kind;
	entry->texts = g_string_chunk_new(128);
	entry->size = sizeof(*entry);
	if (kind == ENTRY_PERIOD)
		entry->period.rows = g_array_new(FALSE, FALSE, sizeof(struct total_row));
	return entry;
}

void entry_free(gpointer data)
{
	struct entry *entry = data;

	if (entry->kind == ENTRY_PERIOD)
		g_array_unref(entry->period.rows);
	g_string_chunk_free(entry->texts);
	g_free(entry);
}

const char *entry_text(struct entry *entry, const char *text)
{
	entry->size += text ? strlen(text) + sizeof(struct total_row) : 0;
	return text ? g_string_chunk_insert(entry->texts, text) : NULL;
}

/* A watcher's word stands. A recording's fills in what is missing, or takes an alert further. */
static void write_alert(struct journal *journal, const struct alert_entry *alert)
{
	const int64_t carried = alert->is_live && !alert->resolved;
	g_auto(GStrv) debtors = g_strsplit(alert->debtors, "\n", 0);

	journal_run(
		journal,
		"INSERT INTO alerts VALUES (?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0), ?, ?, ?, ?, ?)"
		" ON CONFLICT (id) DO UPDATE SET resolved_at = excluded.resolved_at,"
		" carried = excluded.carried, resolved = excluded.resolved"
		" WHERE ? OR (NOT carried AND excluded.resolved_at > coalesce(resolved_at, 0))",
		"ttttttiiiitttti", alert->id, alert->host, alert->vm, alert->vm_uuid, alert->rule,
		alert->name, alert->since, alert->fired_at, alert->resolved_at, carried, alert->key,
		alert->subject, alert->firing, alert->resolved, (int64_t) alert->is_live);
	for (char **debtor = debtors; *debtor; debtor++)
		if (**debtor)
			journal_run(journal, "INSERT OR IGNORE INTO debts VALUES (?, ?, ?)", "tit",
				    alert->id, (int64_t) (alert->resolved != NULL), *debtor);
}

static int64_t subject_of(struct journal *journal, const char *host, const struct total_row *row)
{
	const int64_t kind = row->kind;
	const int64_t id = journal_run(
		journal,
		"SELECT id FROM subjects WHERE host = ? AND kind = ? AND name = ? AND uuid = ?",
		"titt", host, kind, row->name, row->uuid);

	return id ? id
		  : journal_run(journal,
				"INSERT INTO subjects VALUES (NULL, ?, ?, ?, ?) RETURNING id",
				"titt", host, kind, row->name, row->uuid);
}

/* False if some of that time has been filed before. */
static bool cover(struct journal *journal, const struct period_entry *period)
{
	const int64_t reached =
		journal_run(journal,
			    "SELECT last FROM coverage WHERE host = ? AND session = ?"
			    " AND first < ? ORDER BY first DESC LIMIT 1",
			    "tti", period->host, period->session, period->last);

	if (reached > period->first)
		return false;
	journal_run(journal,
		    reached == period->first ? "UPDATE coverage SET last = ?4 WHERE host = ?1 AND "
					       "session = ?2 AND last = ?3"
					     : "INSERT INTO coverage VALUES (?, ?, ?, ?)",
		    "ttii", period->host, period->session, period->first, period->last);
	return true;
}

static void write_period(struct journal *journal, const struct period_entry *period)
{
	static const int64_t spans[] = { MINUTE_S, HOUR_S, DAY_S };

	for (guint i = 0; i < period->rows->len; i++) {
		const struct total_row *row = &g_array_index(period->rows, struct total_row, i);
		const int64_t subject = subject_of(journal, period->host, row);

		for (const int64_t *span = spans; span < spans + G_N_ELEMENTS(spans); span++)
			journal_run(
				journal,
				"INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
				" SET stolen = stolen + excluded.stolen, busy = busy + "
				"excluded.busy,"
				" seen = seen + excluded.seen",
				"iiiiii", *span, period->first / NS_PER_S / *span * *span, subject,
				row->total.stolen, row->total.busy, row->total.seen);
	}
}

void entry_write(struct journal *journal, const struct entry *entry)
{
	if (entry->kind == ENTRY_ALERT)
		write_alert(journal, &entry->alert);
	else if (entry->kind == ENTRY_RECEIPT)
		journal_run(journal,
			    "DELETE FROM debts WHERE id = ? AND resolved = ? AND recipient = ?",
			    "tit", entry->receipt.id, (int64_t) entry->receipt.resolved,
			    entry->receipt.recipient);
	else if (cover(journal, &entry->period))
		write_period(journal, &entry->period);
}
