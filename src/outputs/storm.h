/* Folds a storm of alerts into a few lines of text, for each host, rule and state. */
#pragma once

#include "src/alerts/record.h"

/* So many lines are shown in a row, and one more for each period that goes by. */
#define STORM_BURST 8
#define STORM_PERIOD_NS (5 * NS_PER_S)

struct storms;

struct storms *storms_new(void);
void storms_free(struct storms *storms);

/* Whether the record is folded into a later line, and so is not to be shown. */
bool storms_fold(struct storms *storms, const struct record *record);

/*
 * Appends the lines that are due for that view, or for those of no session if it is NULL.
 * With `all`, none is kept back.
 */
void storms_tell(struct storms *storms, const struct view *view, bool all, GString *out);
