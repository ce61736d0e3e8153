/* Stretches of time in order, with running totals, so that any range's sum is two searches. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct stretch {
	int64_t from, to;
	int64_t before; /* ns in the earlier ones */
	void *owner;
	/* Of the covers that end in this one: how many, and their ns in it. A start counts as -1.
	 */
	int64_t ends, covered;
};

/* Empty when zeroed. */
struct stretches {
	struct stretch *each;
	size_t count;
};

void stretches_release(struct stretches *stretches);
/* It must not begin before the last one's end. */
void stretches_add(struct stretches *stretches, int64_t from, int64_t to, void *owner);

/* The last one that begins before `time`, or NULL. */
struct stretch *stretches_before(const struct stretches *stretches, int64_t time);
/* Their ns within (from, to]. */
int64_t stretches_sum(const struct stretches *stretches, int64_t from, int64_t to);

/* Notes that (from, to] is covered that many times more, or fewer. */
void stretches_cover(const struct stretches *stretches, int64_t from, int64_t to, int64_t times);
/* Calls `add` with each one's owner, and its ns as many times as they were covered. */
void stretches_settle(const struct stretches *stretches, void (*add)(void *owner, int64_t ns));
