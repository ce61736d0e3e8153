/* Prometheus's text format. */
#pragma once

#include <glib.h>

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Starts the family schedwatch_NAME. Its samples have to follow before the next family does. */
void exposition_family(GString *out, const char *name, const char *type, const char *help);

/* `labels` comes from exposition_labels(), or is empty. */
void exposition_sample(GString *out, const char *name, const char *labels, double value);

/* A sample with one label more, whose text is the program's own. */
void exposition_sample_with(GString *out, const char *name, const char *labels, const char *key,
			    const char *text, double value);

/*
 * `labels` and one more, for g_free(); a NULL `text` adds none. Texts that Prometheus would take
 * for the same give the same string, so it can serve as a series' key.
 */
char *exposition_labels(const char *labels, const char *key, const char *text);

/* Orders such keys in a GTree. */
gint exposition_compare(gconstpointer a, gconstpointer b, gpointer unused);
