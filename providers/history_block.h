/*
 * A block of a series' entries. Each is a little-endian number: its time since the block's first,
 * above its value. They are written a word each, and packed once the block is full.
 */
#pragma once

#include "providers/little_endian.h"

#define HISTORY_BLOCK_WORDS 64
#define HISTORY_VALUE_BITS 24

struct entry_form {
	uint32_t common;    /* the bits that all values share, and that entries leave out */
	uint8_t value_bits; /* those that they hold */
	uint8_t width;	    /* bytes. Any beyond a word are the entry's payload */
	uint8_t excess;	    /* the bits of a word that lie beyond an entry */
};

/* An open one has only `base`, `form` and `words`. */
struct history_block {
	struct series *owner; /* NULL once the series has let go of it */
	int64_t sealed_at;
	int64_t base; /* the time of the first entry */
	struct entry_form form;
	uint32_t length; /* the bytes of its entries */
	uint32_t size;	 /* all of its bytes */
	uint64_t words[];
};

/* The form of an open block's entries. */
struct entry_form entry_form_with(uint32_t payload_words);

/* For the first `words` of an open block: the narrowest form, and a block's size in that form. */
struct entry_form history_block_narrowest(const struct history_block *open, size_t words);
size_t history_block_size(struct entry_form form, size_t words);
/* Copies them into `sealed`, which has that size. Its `owner` and `sealed_at` are left to set. */
void history_block_pack(struct history_block *sealed, struct entry_form form,
			const struct history_block *open, size_t words);

/* The last entry by `time`, or else the first. `end` is that of its entries. */
const uint8_t *history_block_find(const struct history_block *block, const uint8_t *end,
				  int64_t time);

static inline const uint8_t *history_block_entries(const struct history_block *block)
{
	return (const uint8_t *) block->words;
}

static inline int64_t entry_time(const struct history_block *block, const uint8_t *entry)
{
	const uint64_t number = load_le64(entry) & UINT64_MAX >> block->form.excess;

	return block->base + (int64_t) (number >> block->form.value_bits);
}

static inline uint32_t entry_value(const struct history_block *block, const uint8_t *entry)
{
	return block->form.common |
	       ((uint32_t) load_le64(entry) & ((1U << block->form.value_bits) - 1));
}
