/* JSON as aligned text, for people. */
#pragma once

#include "src/util/json.h"

/*
 * Appends an array of objects as a table with a heading, each line after `indent`. `columns` are
 * keys, separated by spaces. Keys that end in _ns are shown as durations. Text is made printable.
 */
void table_append(GString *out, const char *indent, const json_t *rows, const char *columns);
/* One value as it stands in such a table, for g_free(). It may be NULL. */
char *table_cell(const char *key, const json_t *value);
