#include "src/util/symbols.h"

#include "src/util/log.h"
#include "src/util/symbol_table.h"

/* Past either limit, the file that has gone unused longest is forgotten. */
#define FILE_LIMIT 4096
#define MEMORY_LIMIT ((size_t) 256 << 20)

struct entry {
	char *key;
	struct symbol_table table;
	GList use;
};

struct symbols {
	char *sysroot;
	GHashTable *entries;
	GQueue uses; /* the latest first */
	size_t memory;
};

static void entry_free(void *data)
{
	struct entry *entry = data;

	symbol_table_clear(&entry->table);
	g_free(entry->key);
	g_free(entry);
}

static struct entry *load(struct symbols *symbols, const struct object *object, const char *key)
{
	struct entry *entry = g_new0(struct entry, 1);
	const char *problem = symbol_table_read(&entry->table, symbols->sysroot, object);

	if (problem)
		log_warning("no function names for %s under %s: %s; give --sysroot a folder that "
			    "holds the traced host's binaries or their debug files",
			    object->path, symbols->sysroot, problem);
	entry->key = g_strdup(key);
	entry->use.data = entry;
	symbols->memory += symbol_table_size(&entry->table);
	while (symbols->uses.length >= FILE_LIMIT ||
	       (symbols->uses.length && symbols->memory > MEMORY_LIMIT)) {
		const struct entry *oldest = g_queue_pop_tail_link(&symbols->uses)->data;

		log_verbose("forgot the function names of %s to make room", oldest->key);
		symbols->memory -= symbol_table_size(&oldest->table);
		g_hash_table_remove(symbols->entries, oldest->key);
	}
	g_hash_table_insert(symbols->entries, entry->key, entry);
	return entry;
}

struct symbols *symbols_new(const char *sysroot)
{
	struct symbols *symbols = g_new0(struct symbols, 1);

	symbols->sysroot = g_strdup(sysroot && sysroot[0] ? sysroot : "/");
	symbols->entries = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entry_free);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	g_hash_table_destroy(symbols->entries);
	g_free(symbols->sysroot);
	g_free(symbols);
}

const char *symbols_lookup(struct symbols *symbols, const struct object *object, uint64_t address)
{
	/* Names such as "[vdso]" and "[linux-vdso.so.1]" are not files. */
	if (!object || !object->path || !object->path[0] || object->path[0] == '[')
		return NULL;

	g_autofree char *build = g_base64_encode(object->build_id, object->build_id_size);
	g_autofree char *key = g_strjoin(" ", object->path, build, object->debug_link, NULL);
	struct entry *entry = g_hash_table_lookup(symbols->entries, key);

	if (entry)
		g_queue_unlink(&symbols->uses, &entry->use);
	else
		entry = load(symbols, object, key);
	g_queue_push_head_link(&symbols->uses, &entry->use);
	return symbol_table_find(&entry->table, address - object->base);
}
