/* A selector: a list of globs as people type it, such as "web, db*, !db-test". */
#pragma once

#include "live/system/failure.h"

#include <glib.h>

#define SELECTOR_LIMIT 1024

/* What its globs are of, which decides what may be part of a name. */
enum selection {
	SELECT_NAMES, /* guests, hosts, sessions and the like */
	SELECT_THREADS,
	SELECT_CGROUPS,
	SELECT_FUNCTIONS,
};

/* Where there is none, NULL takes everything. */
struct selector {
	enum selection selection;
	GPtrArray *wanted, *excluded; /* globs */
	bool inherited;		      /* from the file, so a flag replaces it */
};

/* Adds to `*selector`, which may be NULL. An empty text makes it NULL again. */
bool selector_add(struct selector **selector, enum selection selection, const char *text,
		  struct failure *failure);
/* Accepts NULL. */
void selector_free(struct selector *selector);
typedef struct selector name_selector;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(name_selector, selector_free)

/* Whether one glob fits a name. An unknown name, NULL, is as an empty one. */
bool selector_glob_fits(enum selection selection, const char *glob, const char *name);

/* Whether `fits` finds a wanted glob, if there are any, and no excluded one. */
bool selector_takes_by(const struct selector *selector,
		       bool (*fits)(const char *glob, const void *subject), const void *subject);

/* The same for a subject that has a name, and may have an alias. */
bool selector_takes(const struct selector *selector, const char *name, const char *alias);
