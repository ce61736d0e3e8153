/* Quantities and times, as people write them and as schedwatch prints them. */
#pragma once

#include "live/system/failure.h"

#include <stdint.h>

enum unit {
	UNIT_DURATION, /* 250ms, 1.5s: in ns */
	UNIT_PERCENT,  /* 10% */
	UNIT_RATE,     /* 1000/s */
	UNIT_FACTOR,   /* 4x */
	UNIT_BYTES,    /* 64MiB */
	UNIT_COUNT,    /* a whole number */
};

/* Parses a quantity that is not negative. Only zero, factors and counts may go without a unit. */
bool units_parse(const char *text, enum unit unit, double *value, struct failure *failure);

bool units_parse_integer(const char *text, int64_t least, int64_t most, int64_t *value,
			 struct failure *failure);
bool units_parse_switch(const char *text, bool *value, struct failure *failure);

/* RFC 3339, SECONDS.NANOSECONDS since the epoch, "now", or a duration before `newest`: -5s. */
bool units_parse_time(const char *text, int64_t newest, int64_t *time, struct failure *failure);

/* Returned by value, to be used within one expression: units_duration(ns).text. */
struct short_text {
	char text[40];
};

struct short_text units_duration(int64_t ns); /* 250 ms, 6.1 s */
struct short_text units_time(int64_t time);   /* RFC 3339 in UTC, with nine decimals */
