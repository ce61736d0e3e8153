#include "providers/history_block.h"

#define WORD_BYTES sizeof(uint64_t)
#define VALUE_MASK ((1U << HISTORY_VALUE_BITS) - 1)
#define HALVINGS 6
_Static_assert(HISTORY_BLOCK_WORDS <= 1 << HALVINGS, "a search reaches every entry");

struct entry_form entry_form_with(uint32_t payload_words)
{
	return (struct entry_form){ .value_bits = HISTORY_VALUE_BITS,
				    .width = (uint8_t) ((1 + payload_words) * WORD_BYTES) };
}

static unsigned bits_in(uint64_t number)
{
	return number ? 64 - (unsigned) __builtin_clzll(number) : 0;
}

/* A busy series' block spans little time, and its values differ only in their low bits. */
struct entry_form history_block_narrowest(const struct history_block *open, size_t words)
{
	uint64_t varying = 0;

	if (open->form.width > WORD_BYTES)
		return open->form;
#pragma GCC unroll 4
	for (const uint64_t *word = open->words; word < open->words + words; word++)
		varying |= *word ^ open->words[0];
	varying = GUINT64_FROM_LE(varying);

	const unsigned value_bits = bits_in(varying & VALUE_MASK);
	const unsigned width = (value_bits + bits_in(varying >> HISTORY_VALUE_BITS | 1) + 7) / 8;
	const uint32_t first_value = entry_value(open, history_block_entries(open));

	return (struct entry_form){ first_value >> value_bits << value_bits, (uint8_t) value_bits,
				    (uint8_t) width, (uint8_t) (64 - 8 * width) };
}

static size_t length_in(struct entry_form form, size_t words)
{
	return words * MIN(form.width, WORD_BYTES);
}

size_t history_block_size(struct entry_form form, size_t words)
{
	/* The last entry, too, is read and written as a whole word. */
	const size_t touched = length_in(form, words) + form.excess / 8;

	return sizeof(struct history_block) + (touched + WORD_BYTES - 1) / WORD_BYTES * WORD_BYTES;
}

void history_block_pack(struct history_block *sealed, struct entry_form form,
			const struct history_block *open, size_t words)
{
	const uint64_t value_mask = (1U << form.value_bits) - 1;
	uint8_t *entry = (uint8_t *) sealed->words;

	sealed->base = open->base;
	sealed->form = form;
	sealed->length = (uint32_t) length_in(form, words);
	sealed->size = (uint32_t) history_block_size(form, words);
	if (form.width == open->form.width && form.value_bits == open->form.value_bits) {
		memcpy(entry, open->words, words * WORD_BYTES);
		return;
	}
#pragma GCC unroll 4
	for (const uint64_t *word = open->words; word < open->words + words;
	     word++, entry += form.width) {
		const uint64_t wide = GUINT64_FROM_LE(*word);
		const uint64_t narrow = GUINT64_TO_LE(
			wide >> HISTORY_VALUE_BITS << form.value_bits | (wide & value_mask));

		memcpy(entry, &narrow, sizeof(narrow));
	}
}

const uint8_t *history_block_find(const struct history_block *block, const uint8_t *end,
				  int64_t time)
{
	const uint8_t *entries = history_block_entries(block);
	const size_t length = (size_t) (end - entries);
	size_t found = 0;

#pragma GCC unroll 6
	for (int halvings = HALVINGS - 1; halvings >= 0; halvings--) {
		const size_t next = found + ((size_t) block->form.width << halvings);

		if (next < length && entry_time(block, entries + next) <= time)
			found = next;
	}
	return entries + found;
}
