/* Folds a storm of alerts into a few lines of text, for each host, rule and state. */
#pragma once

#include "src/alerts/record.h"

/* So many lines are shown in a row, and one more for each period that goes by. */
#define STORM_BURST 8
#define STORM_PERIOD_NS (5 * NS_PER_S)
#define STORMS_END INT64_MAX

struct storms;

struct storms *storms_new(void);
void storms_free(struct storms *storms);

/* Whether the record is folded into a later line, and so is not to be shown. */
bool storms_fold(struct storms *storms, const struct record *record);

/* Whether it knows of no place at all. */
bool storms_are_none(const struct storms *storms);

/*
 * Appends the lines that are due at `now` for a place, as record_place_of() gives it; "" stands for
 * the alerts of no session. At STORMS_END none is kept back, and the place is forgotten.
 */
void storms_tell(struct storms *storms, const char *place, int64_t now, GString *out);
