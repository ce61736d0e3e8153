/* Finds the right file for each object, and remembers the result. */
#include "src/util/symbols.h"

#include "src/util/log.h"
#include "src/util/symbol_table.h"
#include "src/util/sysroot.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

/* Past either limit, the file that has gone unused longest is forgotten. */
#define FILE_LIMIT 4096
#define MEMORY_LIMIT ((size_t) 256 << 20)

#define DEBUG_FOLDER "/usr/lib/debug"

struct entry {
	struct object object;	    /* the key: only its strings, owned, and its build id count */
	struct symbol_table *table; /* NULL if there are no names to be had */
	GList use;
};

struct symbols {
	char *sysroot;
	GHashTable *entries; /* from struct object to the struct entry that holds it */
	GQueue uses;	     /* the latest first */
	size_t memory;
	uint64_t evictions;
};

struct elf_file {
	int descriptor;
	Elf *elf;
};

/* What tells a debug file from one for another build. The pointers are borrowed. */
struct identity {
	const void *build_id;
	size_t build_id_size;
	const char *link;
	bool has_checksum;
	uint32_t checksum;
};

static void elf_file_close(struct elf_file *file)
{
	elf_end(file->elf);
	close(file->descriptor);
}

/* Returns NULL, or why it could not. */
static const char *elf_file_open(struct elf_file *file, const char *sysroot, const char *path)
{
	*file = (struct elf_file){ .descriptor = sysroot_open(sysroot, path) };
	if (file->descriptor < 0)
		return errno == EINVAL ? "it is not a regular file" : g_strerror(errno);
	/* Read, not mapped: a file that shrinks meanwhile must not raise SIGBUS. */
	file->elf = elf_begin(file->descriptor, ELF_C_READ, NULL);
	if (elf_kind(file->elf) == ELF_K_ELF)
		return NULL;
	elf_file_close(file);
	return "it is not an ELF file";
}

/* The CRC-32 that a debug link holds. */
static uint32_t elf_file_checksum(const struct elf_file *file)
{
	uint8_t block[16384];
	uLong sum = 0;
	ssize_t size;

	for (off_t at = 0; (size = pread(file->descriptor, block, sizeof(block), at)) > 0;
	     at += size)
		sum = crc32(sum, block, (uInt) size);
	return (uint32_t) sum;
}

static bool elf_file_matches(const struct elf_file *file, const struct identity *identity)
{
	const void *id;

	if (identity->build_id_size == 0)
		return identity->has_checksum && elf_file_checksum(file) == identity->checksum;
	return dwelf_elf_gnu_build_id(file->elf, &id) == (ssize_t) identity->build_id_size &&
	       !memcmp(id, identity->build_id, identity->build_id_size);
}

/* Adds what the binary says of itself to what the trace said. */
static void identity_complete(struct identity *identity, const struct elf_file *binary)
{
	const ssize_t size = dwelf_elf_gnu_build_id(binary->elf, &identity->build_id);
	const char *link = dwelf_elf_gnu_debuglink(binary->elf, &identity->checksum);

	identity->build_id_size = size > 0 ? (size_t) size : 0;
	identity->has_checksum = link != NULL;
	if (link)
		identity->link = link;
}

/* Where GDB would look, in its order. libdwfl's search knows no sysroot, and asks debuginfod. */
static GPtrArray *list_debug_paths(const char *path, const struct identity *identity)
{
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

	if (identity->build_id_size >= 2) {
		const uint8_t *id = identity->build_id;
		GString *name = g_string_new(DEBUG_FOLDER "/.build-id/");

		for (size_t i = 0; i < identity->build_id_size; i++)
			g_string_append_printf(name, i ? "%02x" : "%02x/", id[i]);
		g_ptr_array_add(paths, g_string_free(g_string_append(name, ".debug"), FALSE));
	}
	if (identity->link) {
		g_autofree char *folder = g_path_get_dirname(path);

		g_ptr_array_add(paths, g_strdup_printf("%s/%s", folder, identity->link));
		g_ptr_array_add(paths, g_strdup_printf("%s/.debug/%s", folder, identity->link));
		g_ptr_array_add(paths,
				g_strdup_printf(DEBUG_FOLDER "/%s/%s", folder, identity->link));
	}
	return paths;
}

static struct symbol_table *read_debug_file(const char *sysroot, const char *path,
					    const struct identity *identity)
{
	g_autoptr(GPtrArray) paths = list_debug_paths(path, identity);
	struct symbol_table *table = NULL;
	struct elf_file file;

	for (guint i = 0; i < paths->len && !table; i++) {
		if (elf_file_open(&file, sysroot, paths->pdata[i]))
			continue;
		if (elf_file_matches(&file, identity))
			table = symbol_table_read(file.elf, SHT_SYMTAB);
		elf_file_close(&file);
	}
	return table;
}

/* Takes the fullest table there is: the binary's own, a debug file's, or the exported names. */
static struct symbol_table *read_table(const char *sysroot, const struct object *object)
{
	struct identity identity = {
		.build_id = object->build_id,
		.build_id_size = object->build_id_size,
		.link = object->debug_link,
	};
	struct symbol_table *table = NULL;
	struct elf_file binary;
	const char *problem = elf_file_open(&binary, sysroot, object->path);

	if (!problem && identity.build_id_size && !elf_file_matches(&binary, &identity)) {
		problem = "its build id differs from the traced file's";
		elf_file_close(&binary);
	}
	if (!problem) {
		identity_complete(&identity, &binary);
		table = symbol_table_read(binary.elf, SHT_SYMTAB);
	}
	if (!table)
		table = read_debug_file(sysroot, object->path, &identity);
	if (!problem) {
		if (!table)
			table = symbol_table_read(binary.elf, SHT_DYNSYM);
		elf_file_close(&binary);
	}
	if (!table)
		log_warning("no function names for %s under %s: %s; give --sysroot a folder that "
			    "holds the traced host's binaries or their debug files",
			    object->path, sysroot,
			    problem ? problem : "it has no usable symbol table");
	return table;
}

static guint object_hash(const void *key)
{
	const struct object *object = key;

	return g_str_hash(object->path) ^ (object->build_id_size ? object->build_id[0] : 0U);
}

static gboolean object_equal(const void *left, const void *right)
{
	const struct object *a = left, *b = right;

	return a->build_id_size == b->build_id_size &&
	       !memcmp(a->build_id, b->build_id, a->build_id_size) && !strcmp(a->path, b->path) &&
	       !g_strcmp0(a->debug_link, b->debug_link);
}

static void entry_free(void *data)
{
	struct entry *entry = data;

	symbol_table_free(entry->table);
	g_free(entry->object.path);
	g_free(entry->object.debug_link);
	g_free(entry);
}

static void symbols_evict(struct symbols *symbols)
{
	const struct entry *oldest = g_queue_pop_tail_link(&symbols->uses)->data;

	symbols->evictions++;
	log_verbose("forgot the function names of %s to make room (%" G_GUINT64_FORMAT " so far)",
		    oldest->object.path, symbols->evictions);
	symbols->memory -= symbol_table_size(oldest->table);
	g_hash_table_remove(symbols->entries, &oldest->object);
}

static struct entry *symbols_load(struct symbols *symbols, const struct object *object)
{
	struct entry *entry = g_new0(struct entry, 1);

	entry->object = *object;
	entry->object.path = g_strdup(object->path);
	entry->object.debug_link = g_strdup(object->debug_link);
	entry->table = read_table(symbols->sysroot, object);
	entry->use.data = entry;
	symbols->memory += symbol_table_size(entry->table);
	while (symbols->uses.length >= FILE_LIMIT ||
	       (symbols->uses.length && symbols->memory > MEMORY_LIMIT))
		symbols_evict(symbols);
	g_hash_table_insert(symbols->entries, &entry->object, entry);
	return entry;
}

struct symbols *symbols_new(const char *sysroot)
{
	struct symbols *symbols = g_new0(struct symbols, 1);

	elf_version(EV_CURRENT);
	symbols->sysroot = g_strdup(sysroot && sysroot[0] ? sysroot : "/");
	symbols->entries = g_hash_table_new_full(object_hash, object_equal, NULL, entry_free);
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

	struct entry *entry = g_hash_table_lookup(symbols->entries, object);

	if (entry)
		g_queue_unlink(&symbols->uses, &entry->use);
	else
		entry = symbols_load(symbols, object);
	g_queue_push_head_link(&symbols->uses, &entry->use);
	return entry->table ? symbol_table_find(entry->table, object->base, address) : NULL;
}
