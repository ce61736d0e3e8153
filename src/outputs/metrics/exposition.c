#include "src/outputs/metrics/exposition.h"

void exposition_family(GString *out, const char *name, const char *type, const char *help)
{
	g_string_append_printf(out, "# HELP schedwatch_%s %s\n# TYPE schedwatch_%s %s\n", name,
			       help, name, type);
}

void exposition_sample(GString *out, const char *name, const char *labels, double value)
{
	char number[G_ASCII_DTOSTR_BUF_SIZE];

	g_ascii_formatd(number, sizeof(number), "%.15g", value);
	if (*labels)
		g_string_append_printf(out, "schedwatch_%s{%s} %s\n", name, labels, number);
	else
		g_string_append_printf(out, "schedwatch_%s %s\n", name, number);
}

void exposition_sample_with(GString *out, const char *name, const char *labels, const char *key,
			    const char *text, double value)
{
	g_autofree char *all = exposition_labels(labels, key, text);

	exposition_sample(out, name, all, value);
}

char *exposition_labels(const char *labels, const char *key, const char *text)
{
	if (!text || !*text)
		return g_strdup(labels);

	g_autofree char *valid = g_utf8_make_valid(text, -1);
	GString *out = g_string_new(labels);

	g_string_append_printf(out, "%s%s=\"", *labels ? "," : "", key);
	for (const char *at = valid; *at; at++) {
		if (strchr("\\\"\n", *at))
			g_string_append_c(out, '\\');
		g_string_append_c(out, *at == '\n' ? 'n' : *at);
	}
	g_string_append_c(out, '"');
	return g_string_free(out, FALSE);
}

gint exposition_compare(gconstpointer a, gconstpointer b, gpointer unused)
{
	(void) unused;
	return strcmp(a, b);
}
