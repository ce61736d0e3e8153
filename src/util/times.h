/* Times as people type them: 03:10, yesterday 9pm, 2026-12-25 12:20 +01:00, -5s. */
#pragma once

#include "live/system/failure.h"

#include <stdint.h>

/* What a time is read against. All times here are ns since the epoch. */
struct time_base {
	int64_t now;	/* for -5s, today and yesterday */
	int64_t newest; /* a time of day alone is the last one up to this */
};

struct typed_time {
	int64_t time;
	int64_t precision; /* a minute for 03:10; 0 for a point */
	bool is_exact;	   /* as a program writes it: RFC 3339, or seconds since the epoch */
	bool is_floating;  /* it depends on the base */
};

/* A time with no zone is local. One that a change of the clocks makes ambiguous is refused. */
bool time_parse(const char *text, struct time_base base, struct typed_time *typed,
		struct failure *failure);

/*
 * The flags --from and --to. Either text may be NULL, which leaves that end as it is. A time of day
 * at the end is the first one after the start.
 */
bool time_parse_range(const char *from, const char *to, struct time_base base,
		      struct typed_time ends[2], struct failure *failure);

/* A sound `text` with this process's zone spelt out, for another to read. For g_free(). */
char *time_with_zone(const char *text);
