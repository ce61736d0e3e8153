#include "src/report/sums.h"

#include "providers/event.h"
#include "src/journal/pruning.h"

struct period sums_period(struct journal *journal, int64_t from, int64_t to)
{
	const int64_t minutes_from = journal_minutes_from(journal);
	const int64_t first = from / NS_PER_S, last = (to - 1) / NS_PER_S;
	const int64_t head = first < minutes_from ? HOUR_S : MINUTE_S;
	const int64_t tail = last < minutes_from ? HOUR_S : MINUTE_S;

	return (struct period){ first / head * head, (last / tail + 1) * tail };
}

/* The longest total that begins the period. */
static int64_t first_span(struct period period)
{
	const int64_t length = period.to - period.from;

	if (period.from % DAY_S == 0 && length >= DAY_S)
		return DAY_S;
	return period.from % HOUR_S == 0 && length >= HOUR_S ? HOUR_S : MINUTE_S;
}

static void add_row(struct total *total, sqlite3_stmt *rows)
{
	total->stolen += sqlite3_column_int64(rows, 0);
	total->busy += sqlite3_column_int64(rows, 1);
	total->seen += sqlite3_column_int64(rows, 2);
}

static void sum_free(gpointer data)
{
	struct sum *sum = data;

	g_free(sum->host);
	g_free(sum->name);
	g_free(sum->uuid);
	g_array_unref(sum->subjects);
	g_free(sum);
}

struct reading {
	GPtrArray *sums;
	GHashTable *by_subject, *by_identity;
};

/* A guest is known by its UUID, if it has one, and called by the latest of its names. */
static struct sum *identify(struct reading *reading, sqlite3_stmt *subject)
{
	const enum total_kind kind = (enum total_kind) sqlite3_column_int(subject, 0);
	const char *host = journal_text(subject, 1), *name = journal_text(subject, 2),
		   *uuid = journal_text(subject, 3);
	char *identity =
		g_strdup_printf("%d %zu %s %s", kind, strlen(host), host, *uuid ? uuid : name);
	struct sum *sum = g_hash_table_lookup(reading->by_identity, identity);

	if (!sum) {
		sum = g_new(struct sum, 1);
		*sum = (struct sum){ kind, g_strdup(host), NULL, g_strdup(uuid),
				     .subjects = g_array_new(FALSE, FALSE, sizeof(int64_t)) };
		g_ptr_array_add(reading->sums, sum);
	}
	g_hash_table_insert(reading->by_identity, identity, sum);
	g_free(sum->name);
	sum->name = g_strdup(name);
	return sum;
}

static struct sum *sum_of(struct journal *journal, struct reading *reading, int64_t subject)
{
	struct sum *sum = g_hash_table_lookup(reading->by_subject, GSIZE_TO_POINTER(subject));

	if (sum)
		return sum;

	sqlite3_stmt *rows = journal_query(
		journal, "SELECT kind, host, name, uuid FROM subjects WHERE id = ?", "i", subject);

	while (journal_next(journal, rows)) {
		sum = identify(reading, rows);
		g_array_append_val(sum->subjects, subject);
		g_hash_table_insert(reading->by_subject, GSIZE_TO_POINTER(subject), sum);
	}
	return sum;
}

static int worst_first(gconstpointer a, gconstpointer b)
{
	const struct sum *x = *(const struct sum *const *) a, *y = *(const struct sum *const *) b;
	const int by_host = strcmp(x->host, y->host);

	if (x->total.stolen != y->total.stolen)
		return x->total.stolen > y->total.stolen ? -1 : 1;
	return by_host ? by_host : strcmp(x->name, y->name);
}

GPtrArray *sums_read(struct journal *journal, struct period period)
{
	g_autoptr(GHashTable) by_subject = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) by_identity =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct reading reading = { g_ptr_array_new_with_free_func(sum_free), by_subject,
				   by_identity };

	for (; period.from < period.to; period.from += first_span(period)) {
		sqlite3_stmt *rows = journal_query(journal,
						   "SELECT stolen, busy, seen, subject FROM totals "
						   "WHERE span = ? AND time = ?",
						   "ii", first_span(period), period.from);

		while (journal_next(journal, rows)) {
			struct sum *sum = sum_of(journal, &reading, sqlite3_column_int64(rows, 3));

			if (sum)
				add_row(&sum->total, rows);
		}
	}
	g_ptr_array_sort(reading.sums, worst_first);
	return reading.sums;
}

int64_t sums_step(struct journal *journal, struct period period, int64_t most)
{
	static const int64_t minutes[] = { 1, 2, 5, 10, 15, 30, 60, 120, 180, 240 };
	const int64_t least = MAX((period.to - period.from) / (most - 2),
				  period.from < journal_minutes_from(journal) ? HOUR_S : MINUTE_S);

	for (size_t i = 0; i < G_N_ELEMENTS(minutes); i++)
		if (minutes[i] * MINUTE_S >= least)
			return minutes[i] * MINUTE_S;
	return (least / DAY_S + 1) * DAY_S;
}

struct total sums_part(struct journal *journal, const struct sum *sum, struct period part)
{
	struct total total = { 0 };

	for (; part.from < part.to; part.from += first_span(part)) {
		for (guint i = 0; i < sum->subjects->len; i++) {
			sqlite3_stmt *rows =
				journal_query(journal,
					      "SELECT stolen, busy, seen FROM totals"
					      " WHERE span = ? AND time = ? AND subject = ?",
					      "iii", first_span(part), part.from,
					      g_array_index(sum->subjects, int64_t, i));

			while (journal_next(journal, rows))
				add_row(&total, rows);
		}
	}
	return total;
}
