#include "live/ctf/walk.h"

#include "live/ctf/bits.h"

static uint64_t window_end(const struct walk *walk)
{
	return MIN((walk->window.offset + walk->window.length) * 8, walk->content_end);
}

static const uint8_t *bytes_at(const struct walk *walk, uint64_t position)
{
	return walk->window.bytes + (position / 8 - walk->window.offset);
}

static enum walk_status advance(struct walk *walk, uint64_t bits)
{
	if (bits > walk->content_end - walk->position)
		return WALK_DAMAGED;
	walk->position += bits;
	return walk->position > window_end(walk) ? WALK_SHORT : WALK_DONE;
}

static uint64_t load_integer(const struct walk *walk, uint64_t position, const struct type *type)
{
	uint64_t value = load_bits(bytes_at(walk, position), position % 8, type->bits);

	if (type->big_endian)
		value = GUINT64_SWAP_LE_BE(value) >> (64 - type->bits);
	if (type->is_signed && value >> (type->bits - 1))
		value |= ~bit_mask(type->bits);
	return value;
}

static void store_bytes(struct walk *walk, const struct bound_field *field, uint64_t position,
			uint64_t count)
{
	binding_store_bytes(field, walk->event, (const char *) bytes_at(walk, position), count,
			    walk->text);
}

static void take_pick(struct walk *walk, const struct field_pick *pick, uint64_t position)
{
	if (pick->type->kind == TYPE_ARRAY) {
		store_bytes(walk, pick->field, position, pick->type->length);
		return;
	}

	const uint64_t value = load_integer(walk, position, pick->type);

	if (pick->kind == PICK_SLOT)
		walk->slots[pick->slot] = value;
	else if (pick->kind == PICK_CLOCK)
		walk->clock = clock_advance(walk->clock, value, bit_mask(pick->type->bits));
	else
		binding_store_integer(walk->binding, pick->field, walk->event, value);
}

static enum walk_status walk_block(struct walk *walk, const struct plan_step *step)
{
	const uint64_t start = walk->position;
	const enum walk_status status = advance(walk, step->bits);

	for (guint i = 0; status == WALK_DONE && i < step->picks->len; i++) {
		const struct field_pick *pick = &g_array_index(step->picks, struct field_pick, i);

		take_pick(walk, pick, start + pick->offset);
	}
	return status;
}

static enum walk_status walk_string(struct walk *walk, const struct plan_step *step)
{
	const uint8_t *start = bytes_at(walk, walk->position);
	const uint8_t *zero = memchr(start, 0, (window_end(walk) - walk->position) / 8);

	if (!zero)
		return window_end(walk) < walk->content_end ? WALK_SHORT : WALK_DAMAGED;
	if (step->field)
		store_bytes(walk, step->field, walk->position, (uint64_t) (zero - start));
	return advance(walk, (uint64_t) (zero + 1 - start) * 8);
}

static enum walk_status walk_sequence(struct walk *walk, const struct plan_step *step)
{
	const uint64_t start = walk->position;
	const uint64_t count = walk->slots[step->slot];

	if (count >= TYPE_BITS_LIMIT)
		return WALK_DAMAGED;

	const enum walk_status status = advance(
		walk, count ? (count - 1) * align_up(step->bits, step->align) + step->bits : 0);

	if (status == WALK_DONE && step->field)
		store_bytes(walk, step->field, start, (walk->position - start) / 8);
	return status;
}

static enum walk_status walk_loop(struct walk *walk, const struct plan_step *body, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++) {
		const uint64_t start = walk->position;
		const enum walk_status status = walk_plan(walk, body);

		/* If one element is empty, so are the rest. */
		if (status != WALK_DONE || walk->position == start)
			return status;
	}
	return WALK_DONE;
}

static enum walk_status walk_variant(struct walk *walk, const struct plan_step *step)
{
	for (guint i = 0; i < step->choices->len; i++) {
		const struct variant_choice *choice =
			&g_array_index(step->choices, struct variant_choice, i);

		/* This form holds for signed ranges too. */
		if (walk->slots[step->slot] - choice->low <= choice->high - choice->low)
			return walk_plan(walk, choice->body);
	}
	return WALK_DAMAGED;
}

static enum walk_status walk_step(struct walk *walk, const struct plan_step *step)
{
	switch (step->kind) {
	case STEP_BLOCK:
		return walk_block(walk, step);
	case STEP_STRING:
		return walk_string(walk, step);
	case STEP_SEQUENCE:
		return walk_sequence(walk, step);
	case STEP_LOOP:
		return walk_loop(walk, step->body, walk->slots[step->slot]);
	case STEP_REPEAT:
		return walk_loop(walk, step->body, step->count);
	default:
		return walk_variant(walk, step);
	}
}

enum walk_status walk_plan(struct walk *walk, const struct plan_step *plan)
{
	enum walk_status status = WALK_DONE;

	for (const struct plan_step *step = plan; step && status == WALK_DONE; step = step->next) {
		status = advance(walk, align_up(walk->position, step->align) - walk->position);
		if (status == WALK_DONE)
			status = walk_step(walk, step);
	}
	return status;
}
