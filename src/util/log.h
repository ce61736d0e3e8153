/* The log, on stderr. Each message is one line, whatever text it quotes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum log_level {
	LEVEL_ERROR,
	LEVEL_WARNING,
	LEVEL_INFO,
	LEVEL_VERBOSE,
};

void log_set_level(enum log_level level);
bool log_shows(enum log_level level);

/* Hands each finished line to `write_line` instead of stderr; NULL undoes that. */
void log_divert(void (*write_line)(void *context, const char *line, size_t length), void *context);

void log_at(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_error(...) log_at(LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_at(LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_at(LEVEL_INFO, __VA_ARGS__)
#define log_verbose(...) log_at(LEVEL_VERBOSE, __VA_ARGS__)
