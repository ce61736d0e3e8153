/* The functions of one ELF file, copied out of it and sorted by address. */
#ifndef SRC_UTIL_SYMBOL_TABLE_H
#define SRC_UTIL_SYMBOL_TABLE_H

#include <libelf.h>
#include <stddef.h>
#include <stdint.h>

/* A file's symbols, and their names, may each take this many bytes. */
#define SYMBOL_SECTION_LIMIT (UINT64_C(128) << 20)

struct symbol_table;

/* `type` is SHT_SYMTAB or SHT_DYNSYM. NULL if it names no function, or passes the limit. */
struct symbol_table *symbol_table_read(Elf *elf, uint32_t type);
void symbol_table_free(struct symbol_table *table);

/* The function that holds `address` when the file's first segment is at `base`, or NULL. */
const char *symbol_table_find(const struct symbol_table *table, uint64_t base, uint64_t address);

/* The bytes of memory that it takes; 0 for NULL. */
size_t symbol_table_size(const struct symbol_table *table);

#endif
