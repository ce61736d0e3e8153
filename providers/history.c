#include "providers/history.h"

#include <glib.h>

_Static_assert(sizeof(struct history_block) == BLOCK_BYTES, "its words end with its memory");
_Static_assert(HISTORY_BLOCK_WORDS <= 32, "find_entry() halves a block five times");

#define VALUE_MASK ((UINT64_C(1) << HISTORY_VALUE_BITS) - 1)
#define CACHE_LINE_BYTES 64
#define DROP_LOOKAHEAD 8
/* A queued block, and its share of the two queues, which may be a quarter full. */
#define SEALED_BYTES (sizeof(struct history_block) + 4 * sizeof(void *))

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

static struct history_block *queue_at(const struct block_queue *queue, uint32_t index)
{
	return queue->blocks[(queue->first + index) & (queue->capacity - 1)];
}

static G_NO_INLINE void queue_resize(struct block_queue *queue, uint32_t capacity)
{
	const struct block_queue old = *queue;

	*queue = (struct block_queue){ g_new(struct history_block *, capacity), 0, old.count,
				       capacity };
	if (!old.capacity)
		return;

	const uint32_t first = old.first & (old.capacity - 1);
	const uint32_t unwrapped = MIN(old.count, old.capacity - first);

	memcpy(queue->blocks, old.blocks + first, unwrapped * sizeof(void *));
	memcpy(queue->blocks + unwrapped, old.blocks, (old.count - unwrapped) * sizeof(void *));
	g_free(old.blocks);
}

static void queue_push(struct block_queue *queue, struct history_block *block)
{
	if (queue->count == queue->capacity)
		queue_resize(queue, MAX(2, 2 * queue->capacity));
	queue->blocks[(queue->first + queue->count++) & (queue->capacity - 1)] = block;
}

static void queue_pop(struct block_queue *queue)
{
	queue->first++;
	queue->count--;
	if (queue->capacity > 16 && queue->count < queue->capacity / 4)
		queue_resize(queue, queue->capacity / 2);
}

void history_abandon(struct history *history)
{
	for (uint32_t i = 0; i < history->ring.count; i++)
		give_back(history, queue_at(&history->ring, i));
	history->ring.count = 0;
}

void history_release(struct history *history)
{
	history_abandon(history);
	g_free(history->ring.blocks);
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
	return series->sealed.count + (series->open != NULL);
}

static struct history_block *block_at(const struct series *series, uint32_t index)
{
	if (index < series->sealed.count)
		return queue_at(&series->sealed, index);
	return index == series->sealed.count ? open_block(series) : NULL;
}

static const uint64_t *block_end(const struct series *series, uint32_t index)
{
	return index < series->sealed.count ? block_at(series, index)->end : series->open;
}

static bool holds_older(const struct history *history, int64_t time)
{
	return history->ring.count && queue_at(&history->ring, 0)->sealed_at < time;
}

static void drop_oldest(struct history *history)
{
	struct history_block *block = queue_at(&history->ring, 0);

	/* Those that are next, and their series, have long left the cache. */
	if (history->ring.count > 2 * DROP_LOOKAHEAD) {
		__builtin_prefetch(queue_at(&history->ring, 2 * DROP_LOOKAHEAD));
		__builtin_prefetch(queue_at(&history->ring, DROP_LOOKAHEAD)->owner, 1);
	}
	queue_pop(&history->ring);
	if (block->owner)
		queue_pop(&block->owner->sealed);
	history->bytes -= SEALED_BYTES;
	history->start = MAX(history->start, block->sealed_at);
	give_back(history, block);
}

void history_fit(struct history *history, int64_t now)
{
	while (history->bytes > history->limits.bytes &&
	       holds_older(history, now - history->limits.floor)) {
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

G_NO_INLINE __attribute__((flatten)) void history_trim(struct history *history, int64_t now,
						       int64_t needed)
{
	const struct history_limits *limits = &history->limits;

	history->start = MAX(history->start, MIN(needed, now - MAX(limits->span, limits->floor)));
	while (holds_older(history, history->start))
		drop_oldest(history);
	history_fit(history, now);
}

void series_seal(struct history *history, struct series *series, int64_t now)
{
	struct history_block *block = open_block(series);

	if (!block)
		return;
	queue_push(&series->sealed, block);
	queue_push(&history->ring, block);
	block->end = series->open;
	series->open = NULL;
	block->sealed_at = now;
	block->owner = series;
	history->bytes += SEALED_BYTES;
}

G_NO_INLINE __attribute__((flatten)) uint64_t *
series_extend(struct history *history, struct series *series, int64_t time, uint32_t payload_words)
{
	struct history_block *block = take_block(history);

	/* A store that misses the cache holds up later ones. Blocks are mostly taken in order. */
	for (size_t at = 0; at < BLOCK_BYTES; at += CACHE_LINE_BYTES)
		__builtin_prefetch((char *) (block + 1) + at, 1);
	series_seal(history, series, time);
	series->payload_words = payload_words;
	series->base = block->base = time;
	return block->words;
}

void series_release(struct history *history, struct series *series)
{
	for (uint32_t i = 0; history->ring.count && i < series->sealed.count; i++)
		block_at(series, i)->owner = NULL;
	if (series->open)
		give_back(history, open_block(series));
	g_free(series->sealed.blocks);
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

size_t series_size_from(const struct series *series, int64_t time)
{
	return (size_t) (block_count(series) - find_block(series, time)) * HISTORY_BLOCK_WORDS;
}

/* Goes to the first entry of that block, or else to the end. */
static inline void enter_block(struct series_cursor *cursor, uint32_t index)
{
	const struct history_block *block = block_at(cursor->series, index);

	cursor->block_index = index;
	cursor->entry = block ? block->words : NULL;
	cursor->block_end = block ? block_end(cursor->series, index) : NULL;
	cursor->time = cursor->base = block ? block->base : INT64_MAX;
}

/* The last entry by `time` of a block that begins by then. */
static inline const uint64_t *find_entry(const struct history_block *block, const uint64_t *end,
					 size_t width, int64_t time)
{
	const size_t used = (size_t) (end - block->words);
	const uint64_t offset = (uint64_t) (time - block->base);
	size_t word = 0;

#pragma GCC unroll 5
	for (int halvings = 4; halvings >= 0; halvings--) {
		const size_t next = word + (width << halvings);

		if (next < used && block->words[next] >> HISTORY_VALUE_BITS <= offset)
			word = next;
	}
	return block->words + word;
}

/* The cursor is made where it is returned: a copy of fresh members would stall. */
struct series_cursor series_seek(const struct series *series, int64_t from, int64_t to)
{
	const size_t width = 1 + series->payload_words;
	const uint32_t index = find_block(series, from);
	const struct history_block *block = block_at(series, index);

	if (!block)
		return (struct series_cursor){ series, .time = INT64_MAX, .from = from, .to = to };

	const uint64_t *end = block_end(series, index);
	const uint64_t *entry =
		from < block->base ? block->words : find_entry(block, end, width, from);

	return (struct series_cursor){ series, entry, end,  block->base, entry_time(block, entry),
				       index,  width, from, to };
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
	cursor->entry += cursor->width;
	if (G_LIKELY(cursor->entry != cursor->block_end))
		cursor->time = cursor->base + (int64_t) (*cursor->entry >> HISTORY_VALUE_BITS);
	else
		enter_block(cursor, cursor->block_index + 1);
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
