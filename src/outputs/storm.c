#include "src/outputs/storm.h"

#include "src/render/sentence.h"
#include "src/util/text.h"

#include <inttypes.h>

/* A storm's line comes once it has paused this long, and in each period at the latest. */
#define PAUSE_NS NS_PER_S

struct storm {
	int64_t spent_until; /* each line that is shown moves this on by a period */
	int64_t first, last; /* of the records that are folded */
	uint64_t count;
	const struct record *worst; /* of those; NULL if there are none */
};

struct storms {
	GHashTable *by_place; /* of tables by rule and state */
};

static void free_storm(gpointer storm)
{
	record_unref(((struct storm *) storm)->worst);
	g_free(storm);
}

struct storms *storms_new(void)
{
	struct storms *storms = g_new(struct storms, 1);

	storms->by_place = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
						 (GDestroyNotify) g_tree_unref);
	return storms;
}

void storms_free(struct storms *storms)
{
	g_hash_table_unref(storms->by_place);
	g_free(storms);
}

static gint compare_keys(gconstpointer a, gconstpointer b, gpointer unused)
{
	(void) unused;
	return strcmp(a, b);
}

static struct storm *storm_of(const struct storms *storms, const struct record *record)
{
	/* Those of an earlier watcher may have no session by now. */
	g_autofree char *place = record->subject ? g_strdup("") : record_place(record);
	g_autofree char *key =
		g_strconcat(record->fired ? "resolved " : "firing ", record->name, NULL);
	GTree *each = g_hash_table_lookup(storms->by_place, place);

	if (!each)
		g_hash_table_insert(storms->by_place, g_steal_pointer(&place),
				    each = g_tree_new_full(compare_keys, NULL, g_free, free_storm));

	struct storm *storm = g_tree_lookup(each, key);

	if (!storm)
		g_tree_insert(each, g_steal_pointer(&key), storm = g_new0(struct storm, 1));
	return storm;
}

bool storms_fold(struct storms *storms, const struct record *record)
{
	if (record->kind->clock == ON_WALL_TIME)
		return false;

	struct storm *storm = storm_of(storms, record);

	if (!storm->worst && storm->spent_until - record->time < STORM_BURST * STORM_PERIOD_NS) {
		storm->spent_until = MAX(storm->spent_until, record->time) + STORM_PERIOD_NS;
		return false;
	}
	storm->first = storm->count++ ? storm->first : record->time;
	storm->last = record->time;
	if (!storm->worst || record->peak > storm->worst->peak) {
		record_unref(storm->worst);
		storm->worst = record_ref(record);
	}
	return true;
}

static void tell(struct storm *storm, GString *out)
{
	const struct record *worst = storm->worst;
	g_autofree char *host = view_host_label(worst->host, worst->boot);
	g_autofree char *sentence = sentence_of(worst);

	g_string_append_printf(out, "%.21sZ %-8s %s", units_time(storm->last).text,
			       worst->fired ? "resolved" : "FIRING", worst->name);
	if (!worst->subject)
		text_append_printable(g_string_append(out, " on "), host);
	g_string_append_printf(
		out, ": %" PRIu64 " more, which --format json lists; the worst: ", storm->count);
	text_append_printable(out, sentence);
	g_string_append_c(out, '\n');
	storm->spent_until = storm->last + (STORM_BURST + 1) * STORM_PERIOD_NS;
	storm->count = 0;
	record_unref(g_steal_pointer(&storm->worst));
}

bool storms_are_none(const struct storms *storms)
{
	return !g_hash_table_size(storms->by_place);
}

void storms_tell(struct storms *storms, const char *place, int64_t now, GString *out)
{
	GTree *each = g_hash_table_lookup(storms->by_place, place);
	const bool all = now == STORMS_END;

	for (GTreeNode *node = each ? g_tree_node_first(each) : NULL; node;
	     node = g_tree_node_next(node)) {
		struct storm *storm = g_tree_node_value(node);

		if (storm->worst &&
		    (all || now - storm->last >= PAUSE_NS || now - storm->first >= STORM_PERIOD_NS))
			tell(storm, out);
	}
	if (all)
		g_hash_table_remove(storms->by_place, place);
}
