#include "live/ctf/json/splitter.h"

#include <inttypes.h>

/* Jansson has no unsigned integers, and would refuse the fragment over an enumeration's range. */
static void wrap_last_number(GString *text)
{
	size_t start = text->len;
	guint64 value;

	while (g_ascii_isdigit(text->str[start - 1]))
		start--;
	if (start < text->len && text->str[start - 1] != '-' &&
	    g_ascii_string_to_unsigned(text->str + start, 10, UINT64_C(1) << 63, UINT64_MAX, &value,
				       NULL))
		g_string_append_printf(g_string_truncate(text, start), "%" PRId64, (int64_t) value);
}

/* True if it completes the fragment. */
static bool take_character(struct splitter *splitter, char character)
{
	const bool was_in_string = splitter->in_string;

	if (!was_in_string && !g_ascii_isdigit(character))
		wrap_last_number(splitter->fragment);
	g_string_append_c(splitter->fragment, character);
	splitter->in_string ^= character == '"' && !splitter->escaped;
	splitter->escaped = was_in_string && character == '\\' && !splitter->escaped;
	if (was_in_string)
		return false;
	splitter->depth += character == '{';
	return character == '}' && (!splitter->depth || !--splitter->depth);
}

static enum metadata_status load(GString *text, json_t **fragment, struct failure *failure)
{
	/* The kernel passes on a host's or a session's name in whatever encoding it has. */
	g_autofree char *valid = g_utf8_make_valid(text->str + 1, (gssize) text->len - 1);
	json_error_t error;

	g_string_truncate(text, 0);
	*fragment = json_loads(valid, 0, &error);
	if (*fragment)
		return METADATA_OK;

	g_autofree char *printable = g_strescape(error.text, "\"");

	failure_set(failure, "one of its fragments is not JSON (%s)", printable);
	return METADATA_DAMAGED;
}

enum metadata_status splitter_next(struct splitter *splitter, const char **text, const char *end,
				   json_t **fragment, struct failure *failure)
{
	GString *pending = splitter->fragment;

	*fragment = NULL;
	while (*text < end) {
		const char character = *(*text)++;

		if (pending->len > FRAGMENT_SIZE_LIMIT) {
			failure_set(failure, "one of its fragments is larger than 4 MiB");
			return METADATA_UNSUPPORTED;
		}
		if (character == CTF_2_SEPARATOR && pending->len <= 1) {
			g_string_append_c(g_string_truncate(pending, 0), character);
		} else if (pending->len && character != CTF_2_SEPARATOR) {
			if (take_character(splitter, character))
				return load(pending, fragment, failure);
		} else if (!g_ascii_isspace(character)) {
			failure_set(failure, "one of its fragments lacks its start or its end");
			return METADATA_DAMAGED;
		}
	}
	return pending->len ? METADATA_INCOMPLETE : METADATA_OK;
}
