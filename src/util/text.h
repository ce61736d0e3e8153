/* Text from traces and from people. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Appends `text` with control and formatting characters and bad UTF-8 spelt as \xNN. */
void text_append_printable(GString *out, const char *text);

/* The same as a new string, for g_free(). */
char *text_printable(const char *text);

/* The width of valid UTF-8 on a terminal: a wide character takes two, a combining one none. */
int text_columns(const char *text);

/* The end of as much of it as fits in `columns`. */
const char *text_fit(const char *text, int columns);

/* Whether two names are the same but for letter case and '-', '_' or a space between words. */
bool text_same_key(const char *a, const char *b);

/* `text` as one word of a command to copy, quoted only if it has to be. For g_free(). */
char *text_shell_word(const char *text);

/* Finds the candidate that a mistyped word is nearest to. Set `word` and zero the rest. */
struct nearest {
	const char *word;
	const char *best;
	size_t distance;
};

void nearest_consider(struct nearest *nearest, const char *candidate);

/* Whether the best candidate is near enough to be what was meant. */
bool nearest_is_close(const struct nearest *nearest);
