#include "src/alerts/carried.h"

bool carried_add(struct carried *carried, const struct record *record)
{
	if (carried_find(carried, record->key))
		return false;
	if (!carried->by_key)
		carried->by_key = g_hash_table_new(g_str_hash, g_str_equal);
	g_queue_push_tail(&carried->records, (gpointer) record_ref(record));
	g_hash_table_insert(carried->by_key, (gpointer) record->key, carried->records.tail);
	return true;
}

const struct record *carried_find(const struct carried *carried, const char *key)
{
	const GList *link = carried->by_key ? g_hash_table_lookup(carried->by_key, key) : NULL;

	return link ? link->data : NULL;
}

void carried_remove(struct carried *carried, const struct record *record)
{
	g_queue_delete_link(&carried->records, g_hash_table_lookup(carried->by_key, record->key));
	g_hash_table_remove(carried->by_key, record->key);
	record_unref(record);
}

void carried_release(struct carried *carried)
{
	g_clear_pointer(&carried->by_key, g_hash_table_unref);
	g_queue_clear_full(&carried->records, (GDestroyNotify) record_unref);
}
