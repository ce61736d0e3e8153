#include "src/util/symbols.h"

#include "src/util/log.h"
#include "src/util/symbol_table.h"

/* Past either limit, the file that has gone unused longest is forgotten. */
#define FILE_LIMIT 4096
#define MEMORY_LIMIT ((size_t) 256 << 20)

struct known_file {
	char *key;
	struct symbol_table table;
	GList use;
};

struct symbols {
	char *sysroot;
	GHashTable *files; /* struct known_file, by its key */
	GQueue uses;	   /* the latest first */
	size_t memory;
};

static void file_free(void *data)
{
	struct known_file *file = data;

	symbol_table_clear(&file->table);
	g_free(file->key);
	g_free(file);
}

static struct known_file *load(struct symbols *symbols, const struct object *object,
			       const char *key)
{
	struct known_file *file = g_new0(struct known_file, 1);
	const char *problem = symbol_table_read(&file->table, symbols->sysroot, object);

	if (problem)
		log_warning("no function names for %s under %s: %s; give --sysroot a folder that "
			    "holds the traced host's binaries or their debug files",
			    object->path, symbols->sysroot, problem);
	file->key = g_strdup(key);
	file->use.data = file;
	symbols->memory += symbol_table_size(&file->table);
	while (symbols->uses.length >= FILE_LIMIT ||
	       (symbols->uses.length && symbols->memory > MEMORY_LIMIT)) {
		const struct known_file *oldest = g_queue_pop_tail_link(&symbols->uses)->data;

		log_verbose("forgot the function names of %s to make room", oldest->key);
		symbols->memory -= symbol_table_size(&oldest->table);
		g_hash_table_remove(symbols->files, oldest->key);
	}
	g_hash_table_insert(symbols->files, file->key, file);
	return file;
}

struct symbols *symbols_new(const char *sysroot)
{
	struct symbols *symbols = g_new0(struct symbols, 1);

	symbols->sysroot = g_strdup(sysroot && sysroot[0] ? sysroot : "/");
	symbols->files = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, file_free);
	return symbols;
}

void symbols_free(struct symbols *symbols)
{
	if (!symbols)
		return;
	g_hash_table_destroy(symbols->files);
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
	struct known_file *file = g_hash_table_lookup(symbols->files, key);

	if (file)
		g_queue_unlink(&symbols->uses, &file->use);
	else
		file = load(symbols, object, key);
	g_queue_push_head_link(&symbols->uses, &file->use);
	return symbol_table_find(&file->table, address - object->base);
}
