#include "src/util/log.h"

#include "src/util/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static struct {
	enum log_level level;
	void (*write_line)(void *context, const char *line, size_t length);
	void *context;
} state = { .level = LEVEL_INFO };

void log_set_level(enum log_level level)
{
	state.level = level;
}

bool log_shows(enum log_level level)
{
	return level <= state.level;
}

void log_divert(void (*write_line)(void *context, const char *line, size_t length), void *context)
{
	state.write_line = write_line;
	state.context = context;
}

void log_at(enum log_level level, const char *format, ...)
{
	static const char *const prefixes[] = { "error: ", "warning: ", "", "" };
	va_list arguments;

	if (!log_shows(level))
		return;
	va_start(arguments, format);

	g_autofree char *message = g_strdup_vprintf(format, arguments);
	g_autofree char *printable = text_printable(message);
	g_autofree char *line = g_strconcat("schedwatch: ", prefixes[level], printable, "\n", NULL);

	va_end(arguments);
	if (state.write_line)
		state.write_line(state.context, line, strlen(line));
	else
		fputs(line, stderr);
}
