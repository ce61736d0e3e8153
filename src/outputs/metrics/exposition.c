#include "src/outputs/metrics/exposition.h"

#include <stdbool.h>

void exposition_family(GString *out, const char *name, const char *type, const char *help)
{
	g_string_append_printf(out, "# HELP schedwatch_%s %s\n# TYPE schedwatch_%s %s\n", name,
			       help, name, type);
}

/* `text` is valid UTF-8. */
static void append_label(GString *out, bool is_first, const char *key, const char *text)
{
	g_string_append(g_string_append(g_string_append(out, is_first ? "" : ","), key), "=\"");
	for (const char *at = text; *at; at++) {
		if (*at == '\\' || *at == '"' || *at == '\n')
			g_string_append_c(out, '\\');
		g_string_append_c(out, *at == '\n' ? 'n' : *at);
	}
	g_string_append_c(out, '"');
}

void exposition_sample_with(GString *out, const char *name, const char *labels, const char *key,
			    const char *text, double value)
{
	char number[G_ASCII_DTOSTR_BUF_SIZE] = "0";

	if (value != 0)
		g_ascii_formatd(number, sizeof(number), "%.15g", value);
	g_string_append(g_string_append(out, "schedwatch_"), name);
	if (*labels || key) {
		g_string_append(g_string_append_c(out, '{'), labels);
		if (key)
			append_label(out, !*labels, key, text);
		g_string_append_c(out, '}');
	}
	g_string_append_c(g_string_append(g_string_append_c(out, ' '), number), '\n');
}

void exposition_sample(GString *out, const char *name, const char *labels, double value)
{
	exposition_sample_with(out, name, labels, NULL, NULL, value);
}

char *exposition_labels(const char *labels, const char *key, const char *text)
{
	if (!text || !*text)
		return g_strdup(labels);

	g_autofree char *valid = g_utf8_make_valid(text, -1);
	GString *out = g_string_new(labels);

	append_label(out, !*labels, key, valid);
	return g_string_free(out, FALSE);
}

gint exposition_compare(gconstpointer a, gconstpointer b, gpointer unused)
{
	(void) unused;
	return strcmp(a, b);
}
