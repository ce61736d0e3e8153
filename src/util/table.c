#include "src/util/table.h"

#include "src/util/text.h"
#include "src/util/units.h"

static char *heading_text(const char *key)
{
	const size_t length = strlen(key) - (g_str_has_suffix(key, "_ns") ? 3 : 0);

	return g_strdelimit(g_ascii_strup(key, (gssize) length), "_", '-');
}

char *table_cell(const char *key, const json_t *value)
{
	if (json_is_string(value))
		return text_printable(json_string_value(value));
	if (json_is_integer(value) && g_str_has_suffix(key, "_ns"))
		return g_strdup(units_duration(json_integer_value(value)).text);
	if (json_is_integer(value))
		return g_strdup_printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
	return json_is_real(value) ? g_strdup_printf("%.1f", json_real_value(value))
				   : g_strdup("-");
}

/* Adds one column to every line. Numbers go to the right. */
static void append_column(GPtrArray *lines, const json_t *rows, const char *key)
{
	g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
	bool numeric = false;
	int width = 0;

	for (size_t line = 0; line < lines->len; line++) {
		const json_t *value =
			line ? json_object_get(json_array_get(rows, line - 1), key) : NULL;

		g_ptr_array_add(cells, line ? table_cell(key, value) : heading_text(key));
		width = MAX(width, text_columns(cells->pdata[line]));
		numeric |= json_is_number(value);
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
