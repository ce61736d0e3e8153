#include "src/util/text.h"

#include <string.h>

/* Longer words are compared by their beginnings. */
#define WORD_LIMIT 64

static bool is_printable(gunichar character)
{
	return g_unichar_validate(character) && g_unichar_isprint(character) &&
	       g_unichar_type(character) != G_UNICODE_LINE_SEPARATOR &&
	       g_unichar_type(character) != G_UNICODE_PARAGRAPH_SEPARATOR;
}

void text_append_printable(GString *out, const char *text)
{
	while (*text) {
		const gunichar character = g_utf8_get_char_validated(text, -1);

		if (is_printable(character)) {
			g_string_append_unichar(out, character);
			text = g_utf8_next_char(text);
		} else {
			g_string_append_printf(out, "\\x%02x", (unsigned char) *text++);
		}
	}
}

char *text_printable(const char *text)
{
	GString *out = g_string_new(NULL);

	text_append_printable(out, text);
	return g_string_free(out, FALSE);
}

static int letter_columns(const char *letter)
{
	const gunichar character = g_utf8_get_char(letter);

	if (g_unichar_iszerowidth(character))
		return 0;
	return g_unichar_iswide(character) ? 2 : 1;
}

int text_columns(const char *text)
{
	int columns = 0;

	for (; *text; text = g_utf8_next_char(text))
		columns += letter_columns(text);
	return columns;
}

const char *text_fit(const char *text, int columns)
{
	while (*text && (columns -= letter_columns(text)) >= 0)
		text = g_utf8_next_char(text);
	return text;
}

static size_t edit_distance(const char *a, const char *b)
{
	const size_t columns = strnlen(b, WORD_LIMIT);
	size_t row[WORD_LIMIT + 1];

	for (size_t j = 0; j <= columns; j++)
		row[j] = j;
	for (size_t i = 0; i < WORD_LIMIT && a[i]; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= columns; j++) {
			const size_t replaced = diagonal + (g_ascii_tolower(a[i]) != b[j - 1]);

			diagonal = row[j];
			row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[columns];
}

void nearest_consider(struct nearest *nearest, const char *candidate)
{
	const size_t distance = edit_distance(nearest->word, candidate);

	if (!nearest->best || distance < nearest->distance) {
		nearest->best = candidate;
		nearest->distance = distance;
	}
}

bool nearest_is_close(const struct nearest *nearest)
{
	return nearest->best && nearest->distance <= MAX(2, strlen(nearest->word) / 2);
}

static char key_letter(char letter)
{
	return (char) (letter == '-' || letter == ' ' ? '_' : g_ascii_tolower(letter));
}

bool text_same_key(const char *a, const char *b)
{
	for (; key_letter(*a) == key_letter(*b); a++, b++)
		if (!*a)
			return true;
	return false;
}

char *text_shell_word(const char *text)
{
	static const char plain[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-.,:/=";

	return *text && !text[strspn(text, plain)] ? g_strdup(text) : g_shell_quote(text);
}
