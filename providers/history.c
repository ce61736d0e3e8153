#include "providers/history.h"

#include "providers/pages.h"

/* Most series are slow or brief. One gets a whole block only if it fills this much so soon. */
#define FIRST_BLOCK_WORDS 12
#define GROWTH_NS (10 * NS_PER_S)
/* See has_room_to_spare(). */
#define BRIEF_SPAN_NS (5 * NS_PER_S)
/* A full block's share of its series' queue, which is mostly over half full. */
#define QUEUED_BYTES (2 * sizeof(void *))

struct ring_page {
	struct ring_page *next;
	char *end; /* of its blocks */
};

static bool queue_is_allocated(const struct block_queue *queue)
{
	return queue->capacity > 1;
}

static struct history_block *queue_at(const struct block_queue *queue, uint32_t index)
{
	return queue_is_allocated(queue)
		       ? queue->many[(queue->first + index) & (queue->capacity - 1)]
		       : queue->one;
}

/* It must have held a block, and `capacity` must be above 1. */
static G_NO_INLINE void queue_resize(struct block_queue *queue, uint32_t capacity)
{
	const struct block_queue old = *queue;
	struct history_block *const *blocks = queue_is_allocated(&old) ? old.many : &old.one;
	const uint32_t first = old.first & (old.capacity - 1);
	const uint32_t unwrapped = MIN(old.count, old.capacity - first);

	*queue = (struct block_queue){ .many = g_new(struct history_block *, capacity),
				       .count = old.count,
				       .capacity = capacity };
	memcpy(queue->many, blocks + first, unwrapped * sizeof(void *));
	memcpy(queue->many + unwrapped, blocks, (old.count - unwrapped) * sizeof(void *));
	if (queue_is_allocated(&old))
		g_free(old.many);
}

static void queue_push(struct block_queue *queue, struct history_block *block)
{
	if (!queue->count && !queue_is_allocated(queue)) {
		*queue = (struct block_queue){ .one = block, .count = 1, .capacity = 1 };
		return;
	}
	if (queue->count == queue->capacity)
		queue_resize(queue, 2 * queue->capacity);
	queue->many[(queue->first + queue->count++) & (queue->capacity - 1)] = block;
}

static void queue_pop(struct block_queue *queue)
{
	queue->first++;
	queue->count--;
	if (queue->capacity > 16 && queue->count < queue->capacity / 4)
		queue_resize(queue, queue->capacity / 2);
}

static struct history_block *first_block(struct ring_page *page)
{
	return page ? (struct history_block *) (page + 1) : NULL;
}

/* Returns room for a block of that size, behind all others. */
static struct history_block *ring_push(struct history *history, size_t size)
{
	struct ring_page *page = history->last_page;

	if (!page || (size_t) ((char *) page + PAGE_BYTES - page->end) < size) {
		page = pages_take();
		*page = (struct ring_page){ NULL, (char *) first_block(page) };
		if (history->last_page) {
			history->last_page->next = page;
		} else {
			history->first_page = page;
			history->oldest = first_block(page);
		}
		history->last_page = page;
	}
	page->end += size;
	return (struct history_block *) (page->end - size);
}

static void drop_first_page(struct history *history)
{
	struct ring_page *page = history->first_page;

	history->first_page = page->next;
	history->oldest = first_block(page->next);
	if (!page->next)
		history->last_page = NULL;
	pages_give_back(page);
}

static void ring_pop(struct history *history)
{
	char *next = (char *) history->oldest + history->oldest->size;

	if (next == history->first_page->end)
		drop_first_page(history);
	else
		history->oldest = (struct history_block *) next;
}

void history_release(struct history *history)
{
	while (history->first_page)
		drop_first_page(history);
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
	return index == series->sealed.count ? series->open : NULL;
}

static const uint8_t *block_end(const struct series *series, uint32_t index)
{
	if (index >= series->sealed.count)
		return (const uint8_t *) series->next;

	const struct history_block *block = queue_at(&series->sealed, index);

	return history_block_entries(block) + block->length;
}

static bool holds_older(const struct history *history, int64_t time)
{
	return history->oldest && history->oldest->sealed_at < time;
}

static void drop_oldest(struct history *history)
{
	const struct history_block *block = history->oldest;

	if (block->owner)
		queue_pop(&block->owner->sealed);
	history->bytes -= block->size + QUEUED_BYTES;
	history->start = MAX(history->start, block->sealed_at);
	ring_pop(history);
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

/* Then packing would take time, and save next to nothing. */
static bool has_room_to_spare(const struct history *history)
{
	return history->limits.span < BRIEF_SPAN_NS && history->bytes < history->limits.bytes / 16;
}

/* Queues a copy of the open block. */
static void queue_open_block(struct history *history, struct series *series, int64_t now)
{
	const size_t words = (size_t) (series->next - series->open->words);
	const struct entry_form form = has_room_to_spare(history)
					       ? series->open->form
					       : history_block_narrowest(series->open, words);
	struct history_block *block = ring_push(history, history_block_size(form, words));

	history_block_pack(block, form, series->open, words);
	block->owner = series;
	block->sealed_at = now;
	queue_push(&series->sealed, block);
	history->bytes += block->size + QUEUED_BYTES;
}

static void resize_open_block(struct series *series, size_t words)
{
	const ptrdiff_t used = series->open ? series->next - series->open->words : 0;

	series->open = g_realloc(series->open, sizeof(*series->open) + words * sizeof(uint64_t));
	series->next = series->open->words + used;
	series->limit = series->open->words + words;
}

static void free_open_block(struct series *series)
{
	g_clear_pointer(&series->open, g_free);
	series->next = series->limit = NULL;
}

void series_seal(struct history *history, struct series *series, int64_t now)
{
	if (!series->open)
		return;
	queue_open_block(history, series, now);
	free_open_block(series);
}

G_NO_INLINE __attribute__((flatten)) uint64_t *
series_extend(struct history *history, struct series *series, int64_t time, uint32_t payload_words)
{
	if (!series->open) {
		resize_open_block(series, FIRST_BLOCK_WORDS);
		series->open->form = entry_form_with(payload_words);
	} else if (series->limit - series->open->words == FIRST_BLOCK_WORDS &&
		   time - series->base < GROWTH_NS) {
		resize_open_block(series, HISTORY_BLOCK_WORDS);
		return series->next;
	} else {
		queue_open_block(history, series, time);
	}
	series->base = series->open->base = time;
	return series->open->words;
}

void series_release(struct history *history, struct series *series)
{
	for (uint32_t i = 0; history->oldest && i < series->sealed.count; i++)
		block_at(series, i)->owner = NULL;
	free_open_block(series);
	if (queue_is_allocated(&series->sealed))
		g_free(series->sealed.many);
	*series = (struct series){ 0 };
}

/* Of a series that has one. */
static int64_t newest_time(const struct series *series)
{
	const uint32_t index = block_count(series) - 1;
	const struct history_block *block = block_at(series, index);

	return entry_time(block, block_end(series, index) - block->form.width);
}

static void drop_newest(struct series *series)
{
	struct history_block *block = block_at(series, block_count(series) - 1);

	if (!series->open) {
		block->length -= block->form.width;
		if (!block->length) {
			block->owner = NULL;
			series->sealed.count--;
		}
	} else if (--series->next == block->words) {
		free_open_block(series);
	}
}

void series_amend(struct history *history, struct series *series, int64_t since, uint32_t value)
{
	int64_t first = INT64_MAX;

	for (; block_count(series) && newest_time(series) >= since; drop_newest(series))
		first = newest_time(series);
	if (first != INT64_MAX)
		series_append(history, series, first, value);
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
	cursor->block = block;
	cursor->entry = block ? history_block_entries(block) : NULL;
	cursor->block_end = block ? block_end(cursor->series, index) : NULL;
	cursor->time = block ? block->base : INT64_MAX;
}

/* The cursor is made where it is returned: a copy of fresh members would stall. */
struct series_cursor series_seek(const struct series *series, int64_t from, int64_t to)
{
	const uint32_t index = find_block(series, from);
	const struct history_block *block = block_at(series, index);

	if (!block)
		return (struct series_cursor){ series, .time = INT64_MAX, .from = from, .to = to };

	const uint8_t *end = block_end(series, index);
	const uint8_t *entry = history_block_find(block, end, from);

	return (struct series_cursor){ series, block, entry, end, entry_time(block, entry),
				       index,  from,  to };
}

struct series_cursor series_seek_uncut(const struct series *series, int64_t time)
{
	struct series_cursor cursor = series_seek(series, time, INT64_MAX);

	cursor.from = 0;
	return cursor;
}

bool series_next(struct series_cursor *cursor, struct span *span)
{
	const struct history_block *block = cursor->block;

	if (!block || cursor->time > cursor->to)
		return false;
	span->from = MAX(cursor->time, cursor->from);
	span->value = entry_value(block, cursor->entry);
	span->entered = cursor->time > cursor->from;
	span->payload = (const void *) (cursor->entry + sizeof(uint64_t));
	cursor->entry += block->form.width;
	if (G_LIKELY(cursor->entry != cursor->block_end))
		cursor->time = entry_time(block, cursor->entry);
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
