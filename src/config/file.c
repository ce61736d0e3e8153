#include "src/config/file.h"

#include "src/util/text.h"

#include <errno.h>
#include <ini.h>
#include <stdio.h>

#define FILE_LIMIT (4 << 20)
#define LINE_LIMIT 8192

/* inih parses the file; this feeds it lines and tidies their values. */
struct parse {
	struct config *config;
	const char *rest; /* of the text */
	int line, section_line;
	bool failed;
	struct failure *failure;
};

/* Returns the text, for g_free(). */
static char *read_text(const char *path, struct failure *failure)
{
	FILE *file = fopen(path, "re");
	char *bytes = g_malloc(FILE_LIMIT + 1);
	const size_t size = file ? fread(bytes, 1, FILE_LIMIT, file) : 0;
	const int error = !file || ferror(file) ? errno : 0;

	if (file)
		fclose(file);
	bytes[size] = 0;
	if (error)
		failure_set(failure, "cannot read %s: %s; check --config", path, strerror(error));
	else if (size == FILE_LIMIT)
		failure_set(failure, "%s is over the limit of 4 MiB; check --config", path);
	else if (strlen(bytes) != size)
		failure_set(
			failure,
			"%s is not UTF-8 text; save it as that, or if it is UTF-16 convert it with "
			"'iconv -f UTF-16 -t UTF-8'",
			path);
	else
		return bytes;
	g_free(bytes);
	return NULL;
}

/* Hands inih one line, without the indentation that it would take for a continuation. */
static char *next_line(char *line, int size, void *context)
{
	struct parse *parse = context;

	if (parse->failed || !*parse->rest)
		return NULL;

	const char *start = parse->rest + strspn(parse->rest, " \t");
	const size_t length = strcspn(start, "\r\n");

	parse->line++;
	if (length + 2 >= (size_t) size) {
		parse->failed = true;
		failure_set(parse->failure, "the line is longer than %d bytes; shorten it",
			    LINE_LIMIT);
		return NULL;
	}
	if (*start == '[')
		parse->section_line = parse->line;
	g_strlcpy(line, start, length + 1);
	parse->rest = start + length;
	parse->rest += g_str_has_prefix(parse->rest, "\r\n") ? 2 : *parse->rest != 0;
	return line;
}

/* Where a trailing comment starts, or the end. A mark between quotes is not one. */
static char *find_comment(char *value)
{
	char *at = value;

	for (; *at; at++) {
		char *closing = strchr("\"'", *at) ? strchr(at + 1, *at) : NULL;

		if (closing)
			at = closing;
		else if (strchr("#;", *at) && (at == value || g_ascii_isspace(at[-1])))
			break;
	}
	return at;
}

static char *unquote(char *value)
{
	const size_t length = strlen(value);

	if (length < 2 || !strchr("\"'", *value) || strchr(value + 1, *value) != value + length - 1)
		return value;
	value[length - 1] = 0;
	return value + 1;
}

static int take_pair(void *context, const char *section, const char *key, const char *text)
{
	struct parse *parse = context;
	g_autofree char *copy = g_strdup(text);
	char *comment = find_comment(copy);
	const bool semicolon = *comment == ';';

	*comment = 0;

	const char *value = unquote(g_strchomp(copy));

	if (!config_check_section(parse->config, section, parse->failure)) {
		parse->failed = true;
		parse->line = parse->section_line;
	} else if (semicolon && value == copy && text_same_key(key, "exec")) {
		parse->failed = !failure_set(
			parse->failure,
			"' ;' may start a comment or a second command; put the command in quotes, "
			"or start the comment with #");
	} else {
		parse->failed = !config_set(parse->config, section, key, value, parse->failure);
	}
	return !parse->failed;
}

bool config_read_file(struct config *config, const char *path, struct failure *failure)
{
	char *text = read_text(path, failure);

	if (!text)
		return false;

	g_autoptr(GString) plain = g_string_new(text);

	g_free(text);
	/* A byte-order mark, and the no-break spaces that come with text copied from a page. */
	g_string_replace(plain, "\xef\xbb\xbf", "", 1);
	g_string_replace(plain, "\xc2\xa0", " ", 0);

	struct parse parse = { .config = config, .rest = plain->str, .failure = failure };

	ini_allow_inline_comments = false;
	ini_stop_on_first_error = true;
	ini_max_line = LINE_LIMIT;
	if (ini_parse_stream(next_line, &parse, take_pair, &parse) == 0 && !parse.failed)
		return true;
	if (!parse.failed)
		failure_set(failure, "this is neither [section] nor key = value; correct it, or "
				     "start it with # to leave it out");
	return failure_set(failure, "%s:%d: %s", path, parse.line, failure->message);
}
