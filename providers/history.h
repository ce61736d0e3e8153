/*
 * The history ring. Every provider records its changes in series, one for each thing it tracks.
 * A series is a row of small blocks; full blocks of all series are packed into one ring, and the
 * oldest leave it first. The block being written never leaves, so state older than the window is
 * kept.
 */
#pragma once

#include "providers/event.h"
#include "providers/history_block.h"
#include "providers/seldom.h"

struct history_limits {
	int64_t span;  /* ns to keep */
	size_t bytes;  /* of full blocks, and of what is charged */
	int64_t floor; /* ns to keep whatever the other two say */
	int64_t lives; /* ns to keep an exited thread even beyond the window, as memory allows */
};

/* A circular array, oldest first. Empty when zeroed. */
struct block_queue {
	union {
		struct history_block *one; /* which is all that a brief thread needs */
		struct history_block **many;
	};
	uint32_t first, count, capacity;
};

struct history {
	struct history_limits limits;
	int64_t start;	/* every series is complete from this time on */
	int64_t cut_to; /* where the want of memory last put `start`; or 0 */
	size_t bytes;
	struct ring_page *first_page, *last_page; /* the full blocks lie end to end in these */
	struct history_block *oldest;		  /* NULL if there is none */
};

/* Changes of one value, in time order. Valid when zeroed; must not move once written to. */
struct series {
	/* These three stand for the open block, so that appending reads nothing from it. */
	uint64_t *next, *limit; /* the end of its entries, and of its memory; or NULL */
	int64_t base;
	struct history_block *open; /* NULL if there is none. It has an entry, and may be full */
	struct block_queue sealed;
};

/* A stretch of time over which a series held one value. */
struct span {
	int64_t from, to;
	uint32_t value;
	bool entered; /* the value was set within the range asked for, not before it */
	const uint64_t *payload;
};

struct series_cursor {
	const struct series *series;
	const struct history_block *block; /* NULL at the end */
	const uint8_t *entry, *block_end;
	int64_t time; /* of that entry */
	uint32_t block_index;
	int64_t from, to;
};

/* Frees the full blocks without reading one. After that, series can only be released. */
void history_release(struct history *history);

/* Drops what the limits no longer allow at `now`. From `needed` on, only memory is a limit. */
void history_trim(struct history *history, int64_t now, int64_t needed);
/* Drops only what the limit on memory does not allow. */
void history_fit(struct history *history, int64_t now);
/* Whether it would reach further back if it had more memory. */
bool history_is_cut_short(const struct history *history);

/* Queues the open block, so that a series that has ended leaves the window like any other. */
void series_seal(struct history *history, struct series *series, int64_t now);
void series_release(struct history *history, struct series *series);

/* For appending: makes room for an entry at `time`, if need be in a new block, and returns it. */
uint64_t *series_extend(struct history *history, struct series *series, int64_t time,
			uint32_t payload_words);

/*
 * Sets the value from `time` on, which must not precede the last entry's. Returns room for the
 * entry's payload; every entry of a series has the same number of words of it.
 */
static inline uint64_t *series_append_with(struct history *history, struct series *series,
					   int64_t time, uint32_t value, uint32_t payload_words)
{
	uint64_t *entry = series->next;
	int64_t stamp;

	if (SELDOM((uintptr_t) entry + payload_words * sizeof(*entry) >=
		   (uintptr_t) series->limit) ||
	    SELDOM(__builtin_mul_overflow(time - series->base, 1 << HISTORY_VALUE_BITS, &stamp))) {
		entry = series_extend(history, series, time, payload_words);
		stamp = (time - series->base) * (1 << HISTORY_VALUE_BITS);
	}
	*entry = GUINT64_TO_LE((uint64_t) stamp + value);
	series->next = entry + 1 + payload_words;
	return entry + 1;
}

static inline void series_append(struct history *history, struct series *series, int64_t time,
				 uint32_t value)
{
	series_append_with(history, series, time, value, 0);
}

/* Replaces the entries from `since` on by one with `value`. They must have no payload. */
void series_amend(struct history *history, struct series *series, int64_t since, uint32_t value);

/* The entry in force at `time`, by binary search. False if there is none yet. */
bool series_at(const struct series *series, int64_t time, struct span *span);

/* The same, but the span has its own ends; that of the newest is INT64_MAX. */
bool series_entry_at(const struct series *series, int64_t time, struct span *span);

/* No fewer than the entries from the one in force at `time` on: each block counts as full. */
size_t series_size_from(const struct series *series, int64_t time);

/* Walks the spans that cover (from, to], cut to it. Time before the first entry has none. */
struct series_cursor series_seek(const struct series *series, int64_t from, int64_t to);
/* Walks the spans from the one in force at `time` on, each with its own ends. */
struct series_cursor series_seek_uncut(const struct series *series, int64_t time);
/* Nothing may be appended while a cursor is in use. */
bool series_next(struct series_cursor *cursor, struct span *span);
