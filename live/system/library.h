/*
 * Libraries that are loaded when they are first needed. Most runs need none of them, and with all
 * that they need in turn they would be most of the cost of starting. CMakeLists.txt lists them.
 */
#pragma once

#include "live/system/failure.h"

#include <stddef.h>

/* Stores the address of each named function in `table`, in order. A library is never unloaded. */
bool library_load(const char *soname, const char *const *names, size_t count, void *table,
		  struct failure *failure);

#define LIBRARY_MEMBER(function) __typeof__(function) *(function);
#define LIBRARY_NAME(function) #function,

/*
 * Defines `table`, with a member for each function that FUNCTIONS(X) passes to X, and
 * load_TABLE(failure), which has to succeed before any of them is called.
 */
#define DEFINE_LIBRARY(table, soname, FUNCTIONS)                                             \
	static struct {                                                                      \
		FUNCTIONS(LIBRARY_MEMBER)                                                    \
	}(table);                                                                            \
	static bool load_##table(struct failure *failure)                                    \
	{                                                                                    \
		static const char *const names[] = { FUNCTIONS(LIBRARY_NAME) };              \
		return library_load(soname, names, sizeof(names) / sizeof(*names), &(table), \
				    failure);                                                \
	}
