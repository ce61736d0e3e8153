#include "src/util/table.h"

#include "src/util/text.h"
#include "src/util/units.h"

static void append_value(GString *cell, const char *key, const json_t *value)
{
	if (json_is_string(value))
		text_append_printable(cell, json_string_value(value));
	else if (json_is_integer(value) && g_str_has_suffix(key, "_ns"))
		g_string_append(cell, units_duration(json_integer_value(value)).text);
	else if (json_is_integer(value))
		g_string_append_printf(cell, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else if (json_is_real(value))
		g_string_append_printf(cell, "%.1f", json_real_value(value));
	else
		g_string_append_c(cell, '-');
}

static char *cell_text(const json_t *rows, size_t line, const char *key)
{
	if (line == 0)
		return g_strdelimit(g_ascii_strup(key, g_str_has_suffix(key, "_ns")
							       ? (gssize) strlen(key) - 3
							       : -1),
				    "_", '-');

	GString *cell = g_string_new(NULL);

	append_value(cell, key, json_object_get(json_array_get(rows, line - 1), key));
	return g_string_free(cell, FALSE);
}

/* Adds one column to every line. Numbers go to the right. */
static void append_column(GPtrArray *lines, const json_t *rows, const char *key)
{
	g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
	bool numeric = false;
	int width = 0;

	for (size_t line = 0; line < lines->len; line++) {
		g_ptr_array_add(cells, cell_text(rows, line, key));
		width = MAX(width, text_columns(cells->pdata[line]));
		numeric |= json_is_number(json_object_get(json_array_get(rows, line), key));
	}
	for (size_t line = 0; line < lines->len; line++) {
		const int padding = width - text_columns(cells->pdata[line]);

		g_string_append_printf(lines->pdata[line], "%*s%s%*s  ", numeric ? padding : 0, "",
				       (const char *) cells->pdata[line], numeric ? 0 : padding,
				       "");
	}
}

void table_append(GString *out, const char *indent, const json_t *rows, const char *columns)
{
	g_auto(GStrv) keys = g_strsplit(columns, " ", 0);
	g_autoptr(GPtrArray) lines = g_ptr_array_new();

	for (size_t line = 0; line <= json_array_size(rows); line++)
		g_ptr_array_add(lines, g_string_new(indent));
	for (size_t column = 0; keys[column]; column++)
		append_column(lines, rows, keys[column]);
	for (size_t line = 0; line < lines->len; line++) {
		g_autofree char *text = g_string_free(lines->pdata[line], FALSE);

		g_string_append_printf(out, "%s\n", g_strchomp(text));
	}
}
