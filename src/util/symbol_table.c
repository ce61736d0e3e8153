/* Not dwfl_module_addrinfo(), which is linear and names other aliases: _IO_fgets for fgets. */
#include "src/util/symbol_table.h"

#include <gelf.h>
#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* Longer names are cut. */
#define NAME_LIMIT 1024

struct symbol {
	uint64_t address;
	uint64_t size;
	uint32_t name; /* an offset into the table's names */
	uint32_t rank; /* of several names for one address, the highest wins */
};

struct symbol_table {
	GArray *symbols;
	GString *names;
	bool movable;
	uint64_t first_segment; /* the address that the linker gave it */
};

static bool read_layout(struct symbol_table *table, Elf *elf)
{
	GElf_Ehdr header;
	GElf_Phdr segment;

	if (!gelf_getehdr(elf, &header))
		return false;
	/* Not taken from the trace, which does not say this of a library that dlopen() loads. */
	table->movable = header.e_type == ET_DYN;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD) {
			table->first_segment = segment.p_vaddr;
			return true;
		}
	}
	return false;
}

static Elf_Data *find_symbols(Elf *elf, uint32_t type, size_t *names_section)
{
	GElf_Shdr header, names;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != type)
			continue;
		if (!gelf_getshdr(elf_getscn(elf, header.sh_link), &names) ||
		    names.sh_flags & SHF_COMPRESSED ||
		    MAX(header.sh_size, names.sh_size) > SYMBOL_SECTION_LIMIT)
			return NULL;
		*names_section = header.sh_link;
		return elf_getdata(section, NULL);
	}
	return NULL;
}

/* Prefers a name with a size, then one that a programmer would write, then an exported one. */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
	return (symbol->st_size ? 4U : 0U) | (name[0] != '_' ? 2U : 0U) |
	       (GELF_ST_BIND(symbol->st_info) != STB_LOCAL ? 1U : 0U);
}

static void add_symbol(struct symbol_table *table, const GElf_Sym *symbol, const char *name)
{
	const struct symbol entry = {
		.address = symbol->st_value,
		.size = symbol->st_size,
		.name = (uint32_t) table->names->len,
		.rank = rank_of(symbol, name),
	};
	const size_t length = strnlen(name, NAME_LIMIT);
	const char *version = memchr(name, '@', length);

	g_array_append_val(table->symbols, entry);
	g_string_append_len(table->names, name, version ? version - name : (gssize) length);
	g_string_append_c(table->names, '\0');
}

static bool read_functions(struct symbol_table *table, Elf *elf, uint32_t type)
{
	size_t names_section = 0;
	Elf_Data *data = find_symbols(elf, type, &names_section);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const int kind = GELF_ST_TYPE(symbol.st_info);

		/* An import with an address is a PLT entry, which stands for that function. */
		if ((kind != STT_FUNC && kind != STT_GNU_IFUNC) || symbol.st_value == 0)
			continue;

		const char *name = elf_strptr(elf, names_section, symbol.st_name);

		if (name && name[0] && name[0] != '@')
			add_symbol(table, &symbol, name);
		if (table->names->len > SYMBOL_SECTION_LIMIT)
			return false;
	}
	return table->symbols->len > 0;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return (int) a->rank - (int) b->rank;
}

struct symbol_table *symbol_table_read(Elf *elf, uint32_t type)
{
	struct symbol_table *table = g_new0(struct symbol_table, 1);

	table->symbols = g_array_new(FALSE, FALSE, sizeof(struct symbol));
	table->names = g_string_new(NULL);
	if (!read_layout(table, elf) || !read_functions(table, elf, type)) {
		symbol_table_free(table);
		return NULL;
	}
	g_array_sort(table->symbols, compare_symbols);
	return table;
}

void symbol_table_free(struct symbol_table *table)
{
	if (!table)
		return;
	g_array_free(table->symbols, TRUE);
	g_string_free(table->names, TRUE);
	g_free(table);
}

const char *symbol_table_find(const struct symbol_table *table, uint64_t base, uint64_t address)
{
	const struct symbol *symbols = &g_array_index(table->symbols, struct symbol, 0);
	size_t low = 0, high = table->symbols->len;

	if (table->movable)
		address = address - base + table->first_segment;
	while (low < high) {
		const size_t middle = low + (high - low) / 2;

		if (symbols[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0)
		return NULL;

	const struct symbol *before = &symbols[low - 1];

	/* A symbol with no size names its own address only. */
	if (address - before->address >= MAX(before->size, 1))
		return NULL;
	return table->names->str + before->name;
}

size_t symbol_table_size(const struct symbol_table *table)
{
	return table ? table->symbols->len * sizeof(struct symbol) + table->names->len : 0;
}
