#include "src/outputs/journal/coverage.h"

/* Of a session. The journal itself refuses what overlaps an older one. */
#define STRETCH_LIMIT 256

static const struct stretch_filed *stretch_at(const GArray *stretches, guint index)
{
	return &g_array_index(stretches, struct stretch_filed, index);
}

GArray *coverage_of(GHashTable *table, const char *host, const char *session)
{
	g_autofree char *key = g_strconcat(host, "\n", session, NULL);
	GArray *stretches = g_hash_table_lookup(table, key);

	if (!stretches)
		g_hash_table_insert(
			table, g_steal_pointer(&key),
			stretches = g_array_new(FALSE, FALSE, sizeof(struct stretch_filed)));
	return g_array_ref(stretches);
}

GHashTable *coverage_load(struct journal *journal)
{
	GHashTable *table = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						  (GDestroyNotify) g_array_unref);
	sqlite3_stmt *rows =
		journal_query(journal, "SELECT host, session, first, last FROM coverage", "");

	while (journal_next(journal, rows)) {
		g_autoptr(GArray) stretches =
			coverage_of(table, journal_text(rows, 0), journal_text(rows, 1));

		coverage_add(stretches, sqlite3_column_int64(rows, 2),
			     sqlite3_column_int64(rows, 3));
	}
	return table;
}

/* How many of them begin before that time. */
static guint count_before(const GArray *stretches, int64_t time)
{
	guint count = stretches->len;

	while (count && stretch_at(stretches, count - 1)->first >= time)
		count--;
	return count;
}

bool coverage_overlaps(const GArray *stretches, int64_t first, int64_t last)
{
	const guint count = count_before(stretches, last);

	return count && stretch_at(stretches, count - 1)->last > first;
}

void coverage_add(GArray *stretches, int64_t first, int64_t last)
{
	const guint count = count_before(stretches, last);

	if (count && stretch_at(stretches, count - 1)->last == first)
		g_array_index(stretches, struct stretch_filed, count - 1).last = last;
	else
		g_array_insert_vals(stretches, count, &(struct stretch_filed){ first, last }, 1);
	if (stretches->len > STRETCH_LIMIT)
		g_array_remove_index(stretches, 0);
}

static gboolean is_over(gpointer key, gpointer stretches, gpointer before)
{
	const guint count = ((const GArray *) stretches)->len;

	(void) key;
	return !count || stretch_at(stretches, count - 1)->last < *(const int64_t *) before;
}

void coverage_forget(GHashTable *table, int64_t before)
{
	g_hash_table_foreach_remove(table, is_over, &before);
}
