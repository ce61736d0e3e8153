/*
 * libdwfl reads the symbols. Its own search for files would leave the sysroot and use the network,
 * and its search for an address goes through every symbol, so those two are done here.
 */
#include "src/util/symbol_table.h"

#include "src/util/sysroot.h"

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"
#define NAME_LIMIT 1024 /* longer names are cut */
/* A file's symbols and their names may take this many bytes. Further ones are left out. */
#define SYMBOL_TABLE_LIMIT ((size_t) 128 << 20)

struct symbol {
	uint64_t offset, size;
	uint32_t name; /* an offset into the table's names */
	uint32_t rank; /* of several names for one address, the highest wins */
};

struct search {
	const char *sysroot;
	const struct object *object;
	const char *problem;
};

/* What tells a file from one of another build: the id, or with none a debug link's checksum. */
struct build {
	const uint8_t *id;
	size_t id_size;
	const GElf_Word *checksum;
};

size_t symbol_table_size(const struct symbol_table *table)
{
	return table->symbols->len * sizeof(struct symbol) + table->names->len;
}

static bool is_of_build(Elf *elf, const struct build *build)
{
	const void *bytes;
	size_t size;

	if (build->id_size)
		return dwelf_elf_gnu_build_id(elf, &bytes) == (ssize_t) build->id_size &&
		       !memcmp(bytes, build->id, build->id_size);
	return !build->checksum ||
	       ((bytes = elf_rawfile(elf, &size)) && crc32_z(0, bytes, size) == *build->checksum);
}

/* Returns a descriptor, or -1 and why. */
static int open_file(const char *sysroot, const char *path, const struct build *build,
		     const char **problem)
{
	const int file = sysroot_open(sysroot, path);
	const int error = errno;
	Elf *elf = elf_begin(file, ELF_C_READ, NULL);

	if (file < 0)
		*problem = error == EINVAL ? "it is not a regular file" : g_strerror(error);
	else if (elf_kind(elf) != ELF_K_ELF)
		*problem = "it is not an ELF file";
	else
		*problem = is_of_build(elf, build) ? NULL
						   : "its build id differs from the traced file's";
	elf_end(elf);
	if (*problem && file >= 0)
		close(file);
	return *problem ? -1 : file;
}

/* Looks where GDB would, in its order. `link` may be NULL. */
static int open_debug_file(const struct search *search, const struct build *build, const char *link)
{
	static const char *const places[][2] = { { "", "/" },
						 { "", "/.debug/" },
						 { DEBUG_FOLDER "/", "/" } };
	g_autoptr(GString) path = g_string_new(DEBUG_FOLDER "/.build-id/");
	g_autofree char *folder = g_path_get_dirname(search->object->path);
	const char *unused;
	int file = -1;

	for (size_t i = 0; i < build->id_size; i++)
		g_string_append_printf(path, i ? "%02x" : "%02x/", build->id[i]);
	if (build->id_size >= 2)
		file = open_file(search->sysroot, g_string_append(path, ".debug")->str, build,
				 &unused);
	for (size_t i = 0; file < 0 && link && i < G_N_ELEMENTS(places); i++) {
		g_string_printf(path, "%s%s%s%s", places[i][0], folder, places[i][1], link);
		file = open_file(search->sysroot, path->str, build, &unused);
	}
	return file;
}

/* The debug file will do without its binary, if the trace says which build that was. */
static int find_binary(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
		       char **file_name, Elf **elf)
{
	struct search *search = *context;
	const struct object *object = search->object;
	const struct build build = { object->build_id, object->build_id_size, NULL };
	int file = open_file(search->sysroot, object->path, &build, &search->problem);

	(void) module, (void) name, (void) base, (void) file_name;
	if (file < 0 && build.id_size)
		file = open_debug_file(search, &build, object->debug_link);
	/* Read, not mapped: a program that is overwritten meanwhile must not raise SIGBUS. */
	*elf = elf_begin(file, ELF_C_READ, NULL);
	return file;
}

static int find_debug_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
			   const char *file_name, const char *link, GElf_Word checksum,
			   char **debug_name)
{
	const struct search *search = *context;
	struct build build = { .checksum = &checksum };
	GElf_Addr unused;
	const int id_size = dwfl_module_build_id(module, &build.id, &unused);

	(void) name, (void) base, (void) file_name, (void) debug_name;
	build.id_size = (size_t) MAX(id_size, 0);
	return open_debug_file(search, &build, link ? link : search->object->debug_link);
}

/* Prefers a name with a size, then one that a programmer would write, then an exported one. */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
	return (symbol->st_size ? 4U : 0U) | (name[0] != '_' ? 2U : 0U) |
	       (GELF_ST_BIND(symbol->st_info) != STB_LOCAL ? 1U : 0U);
}

static void copy_functions(struct symbol_table *table, Dwfl_Module *module)
{
	const int count = dwfl_module_getsymtab(module);

	for (int i = 0; i < count && symbol_table_size(table) < SYMBOL_TABLE_LIMIT; i++) {
		GElf_Sym symbol = { 0 };
		GElf_Addr offset;
		GElf_Word section;
		Dwarf_Addr bias;
		const char *name =
			dwfl_module_getsym_info(module, i, &symbol, &offset, &section, NULL, &bias);
		const int kind = GELF_ST_TYPE(symbol.st_info);

		if (!name || !*name || *name == '@' || !symbol.st_value ||
		    (kind != STT_FUNC && kind != STT_GNU_IFUNC))
			continue;

		/* An import with an address is a PLT entry, which stands for that function. */
		const struct symbol entry = { section == SHN_UNDEF ? symbol.st_value + bias
								   : offset,
					      symbol.st_size, (uint32_t) table->names->len,
					      rank_of(&symbol, name) };

		g_array_append_val(table->symbols, entry);
		g_string_append_len(table->names, name,
				    (gssize) MIN(strcspn(name, "@"), NAME_LIMIT));
		g_string_append_c(table->names, '\0');
	}
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->offset != b->offset)
		return a->offset < b->offset ? -1 : 1;
	return (int) a->rank - (int) b->rank;
}

const char *symbol_table_read(struct symbol_table *table, const char *sysroot,
			      const struct object *object)
{
	static const Dwfl_Callbacks callbacks = { find_binary, find_debug_file, NULL, NULL };
	struct search search = { sysroot, object, NULL };
	Dwfl *dwfl = dwfl_begin(&callbacks);
	Dwfl_Module *module = dwfl_report_module(dwfl, object->path, 0, 1);
	void **context;

	table->symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));
	table->names = g_string_new(NULL);
	dwfl_module_info(module, &context, NULL, NULL, NULL, NULL, NULL, NULL);
	*context = &search;
	copy_functions(table, module);
	dwfl_end(dwfl);
	g_array_sort(table->symbols, compare_symbols);
	if (table->symbols->len)
		return NULL;
	return search.problem ? search.problem : "it has no usable symbol table";
}

const char *symbol_table_find(const struct symbol_table *table, uint64_t offset)
{
	const struct symbol *symbols = (const struct symbol *) table->symbols->data;
	size_t low = 0, high = table->symbols->len;

	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (symbols[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	/* A symbol with no size names its own address only. */
	if (!low || offset - symbols[low - 1].offset >= MAX(symbols[low - 1].size, 1))
		return NULL;
	return table->names->str + symbols[low - 1].name;
}

void symbol_table_clear(struct symbol_table *table)
{
	g_array_unref(table->symbols);
	g_string_free(table->names, TRUE);
}
