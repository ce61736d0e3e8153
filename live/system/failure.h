/* An error that carries its cause and its remedy to whoever reports it. */
#pragma once

#include <stdbool.h>

struct failure {
	char message[768]; /* one line, "cause; remedy", with no final stop */
};

/* Writes the message, cut to fit, and returns false: `return failure_set(...)`. */
bool failure_set(struct failure *failure, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
