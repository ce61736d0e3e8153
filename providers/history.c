#include "providers/history.h"

#include <glib.h>

_Static_assert(sizeof(struct history_block) == BLOCK_BYTES, "its words end with its memory");
_Static_assert(HISTORY_BLOCK_WORDS <= 32, "series_seek() halves a block five times");

#define VALUE_MASK ((UINT64_C(1) << HISTORY_VALUE_BITS) - 1)
/* A queued block, and its share of its series' index, which may be a quarter full. */
#define SEALED_BYTES (sizeof(struct history_block) + 2 * sizeof(void *))

static void give_back(struct history *history, struct history_block *block)
{
	history->block_count--;
	blocks_give_back(block);
}

static struct history_block *take_block(struct history *history)
{
	history->block_count++;
	return blocks_take();
}

void history_release(struct history *history)
{
	while (history->oldest) {
		struct history_block *block = history->oldest;

		history->oldest = block->next;
		give_back(history, block);
	}
	if (history->block_count)
		g_critical("a series has outlasted its history");
}

/* NULL if there is none. One that is open has an entry, and may be full. */
static struct history_block *open_block(const struct series *series)
{
	char *last = series->open ? (char *) (series->open - 1) : NULL;

	return last ? (struct history_block *) (last - (uintptr_t) last % BLOCK_BYTES) : NULL;
}

/* Blocks are numbered from the oldest. The open one, if any, is the last. */
static uint32_t block_count(const struct series *series)
{
	return series->count + (series->open != NULL);
}

static struct history_block *block_at(const struct series *series, uint32_t index)
{
	if (index < series->count)
		return series->sealed[(series->first + index) & (series->capacity - 1)];
	return index == series->count ? open_block(series) : NULL;
}

static const uint64_t *block_end(const struct series *series, uint32_t index)
{
	return index < series->count ? block_at(series, index)->end : series->open;
}

static void resize_index(struct series *series, uint32_t capacity)
{
	struct history_block **sealed = g_new(struct history_block *, capacity);

	for (uint32_t i = 0; i < series->count; i++)
		sealed[i] = block_at(series, i);
	g_free(series->sealed);
	series->sealed = sealed;
	series->first = 0;
	series->capacity = capacity;
}

static void drop_oldest(struct history *history)
{
	struct history_block *block = history->oldest;
	struct series *series = block->owner;

	history->oldest = block->next;
	history->bytes -= SEALED_BYTES;
	history->start = MAX(history->start, block->sealed_at);
	give_back(history, block);
	if (!series)
		return;
	series->first++;
	series->count--;
	if (series->capacity > 16 && series->count < series->capacity / 4)
		resize_index(series, series->capacity / 2);
}

void history_fit(struct history *history, int64_t now)
{
	while (history->oldest && history->bytes > history->limits.bytes &&
	       history->oldest->sealed_at < now - history->limits.floor) {
		drop_oldest(history);
		history->cut_to = history->start;
	}
}

bool history_is_cut_short(const struct history *history)
{
	/* With room to spare, as under a limit that has risen, it is growing again. */
	return history->cut_to && history->cut_to == history->start &&
	       history->bytes >= history->limits.bytes - history->limits.bytes / 4;
}

void history_trim(struct history *history, int64_t now, int64_t needed)
{
	const struct history_limits *limits = &history->limits;

	history->start = MAX(history->start, MIN(needed, now - MAX(limits->span, limits->floor)));
	while (history->oldest && history->oldest->sealed_at < history->start)
		drop_oldest(history);
	history_fit(history, now);
}

void series_seal(struct history *history, struct series *series, int64_t now)
{
	struct history_block *block = open_block(series);

	if (!block)
		return;
	if (series->count == series->capacity)
		resize_index(series, MAX(2, 2 * series->capacity));
	series->sealed[(series->first + series->count++) & (series->capacity - 1)] = block;
	block->end = series->open;
	series->open = NULL;
	block->sealed_at = now;
	block->owner = series;
	block->next = NULL;
	if (history->oldest)
		history->newest->next = block;
	else
		history->oldest = block;
	history->newest = block;
	history->bytes += SEALED_BYTES;
}

G_NO_INLINE uint64_t *series_extend(struct history *history, struct series *series, int64_t time,
				    uint32_t payload_words)
{
	struct history_block *block = take_block(history);

	series_seal(history, series, time);
	series->payload_words = payload_words;
	series->base = block->base = time;
	return block->words;
}

void series_release(struct history *history, struct series *series)
{
	for (uint32_t i = 0; i < series->count; i++)
		block_at(series, i)->owner = NULL;
	if (series->open)
		give_back(history, open_block(series));
	g_free(series->sealed);
	*series = (struct series){ 0 };
}

static int64_t entry_time(const struct history_block *block, const uint64_t *entry)
{
	return block->base + (int64_t) (*entry >> HISTORY_VALUE_BITS);
}

void series_amend(struct series *series, int64_t since, uint32_t value)
{
	for (uint32_t index = block_count(series); index-- > 0;) {
		struct history_block *block = block_at(series, index);

		for (uint64_t *entry = block->words; entry < block_end(series, index);
		     entry += 1 + series->payload_words)
			if (entry_time(block, entry) >= since)
				*entry = (*entry & ~VALUE_MASK) | value;
		if (block->base < since)
			return;
	}
}

/* The last block that begins by `time`, or else the first. */
static uint32_t find_block(const struct series *series, int64_t time)
{
	uint32_t low = 0, high = block_count(series);

	/* Rules ask about the last moments, so gallop back from the end before halving. */
	for (uint32_t step = 1; step < high; step *= 2) {
		if (block_at(series, high - step)->base <= time) {
			low = high - step;
			break;
		}
		high -= step;
	}
	while (high - low > 1) {
		const uint32_t middle = low + (high - low) / 2;

		if (block_at(series, middle)->base <= time)
			low = middle;
		else
			high = middle;
	}
	return low;
}

/* At the first entry of that block, or else at the end. */
static struct series_cursor cursor_at_block(const struct series *series, uint32_t index,
					    int64_t from, int64_t to)
{
	const struct history_block *block = block_at(series, index);

	if (!block)
		return (struct series_cursor){ series, .time = INT64_MAX, .from = from, .to = to };
	return (struct series_cursor){ series,
				       block->words,
				       block_end(series, index),
				       block->base,
				       block->base,
				       index,
				       from,
				       to };
}

struct series_cursor series_seek(const struct series *series, int64_t from, int64_t to)
{
	struct series_cursor cursor = cursor_at_block(series, find_block(series, from), from, to);

	if (!cursor.entry || from < cursor.base)
		return cursor;

	const size_t width = 1 + series->payload_words;
	const size_t used = (size_t) (cursor.block_end - cursor.entry);
	const uint64_t offset = (uint64_t) (from - cursor.base);
	size_t word = 0;

	/* The last entry by `from`. */
#pragma GCC unroll 5
	for (int halvings = 4; halvings >= 0; halvings--) {
		const size_t next = word + (width << halvings);

		if (next < used && cursor.entry[next] >> HISTORY_VALUE_BITS <= offset)
			word = next;
	}
	cursor.entry += word;
	cursor.time += (int64_t) (*cursor.entry >> HISTORY_VALUE_BITS);
	return cursor;
}

struct series_cursor series_seek_uncut(const struct series *series, int64_t time)
{
	struct series_cursor cursor = series_seek(series, time, INT64_MAX);

	cursor.from = 0;
	return cursor;
}

bool series_next(struct series_cursor *cursor, struct span *span)
{
	const uint64_t *entry = cursor->entry;

	if (!entry || cursor->time > cursor->to)
		return false;
	span->from = MAX(cursor->time, cursor->from);
	span->value = (uint32_t) (*entry & VALUE_MASK);
	span->entered = cursor->time > cursor->from;
	span->payload = entry + 1;
	cursor->entry += 1 + cursor->series->payload_words;
	if (G_LIKELY(cursor->entry != cursor->block_end))
		cursor->time = cursor->base + (int64_t) (*cursor->entry >> HISTORY_VALUE_BITS);
	else
		*cursor = cursor_at_block(cursor->series, cursor->block_index + 1, cursor->from,
					  cursor->to);
	span->to = MIN(cursor->time, cursor->to);
	return true;
}

bool series_at(const struct series *series, int64_t time, struct span *span)
{
	struct series_cursor cursor = series_seek(series, time, time);

	return series_next(&cursor, span);
}

bool series_entry_at(const struct series *series, int64_t time, struct span *span)
{
	struct series_cursor cursor = series_seek_uncut(series, time);

	return series_next(&cursor, span) && span->from <= time;
}
