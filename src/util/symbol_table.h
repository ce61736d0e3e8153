/* The functions of one ELF file, copied out of it and sorted by address. */
#pragma once

#include "providers/object.h"

#include <glib.h>

struct symbol_table {
	GArray *symbols;
	GString *names;
};

/*
 * Takes the fullest table that there is under `sysroot`: the binary's own, a debug file's, or the
 * exported names. Returns NULL, or why there is none. Clear the table either way.
 */
const char *symbol_table_read(struct symbol_table *table, const char *sysroot,
			      const struct object *object);
void symbol_table_clear(struct symbol_table *table);

/* The function that holds the byte at `offset` from the file's first segment, or NULL. */
const char *symbol_table_find(const struct symbol_table *table, uint64_t offset);
/* The bytes of memory that it takes. */
size_t symbol_table_size(const struct symbol_table *table);
