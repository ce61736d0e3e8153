#include "live/ctf/flat.h"

static const struct field_pick *pick_at(const struct plan_step *block, guint index)
{
	return &g_array_index(block->picks, struct field_pick, index);
}

static bool is_plain(const struct type *type)
{
	return !type->big_endian && !type->is_signed;
}

/* Whether a block holds the event's id and nothing else, and the id is `variant`'s tag. */
static bool is_tagging_id(const struct plan_step *block, const struct plan_step *variant)
{
	return block->align <= 8 && block->picks->len == 2 &&
	       pick_at(block, 0)->kind == PICK_SLOT && pick_at(block, 0)->slot == SLOT_EVENT_ID &&
	       is_plain(pick_at(block, 0)->type) && pick_at(block, 0)->type->bits == block->bits &&
	       pick_at(block, 1)->slot == variant->slot;
}

static bool is_lone_time(const struct plan_step *block)
{
	return !block->next && block->align <= 8 && block->picks->len == 1 &&
	       pick_at(block, 0)->kind == PICK_CLOCK && is_plain(pick_at(block, 0)->type) &&
	       pick_at(block, 0)->type->bits == block->bits;
}

void flat_header_init(struct flat_header *flat, const struct plan_step *plan)
{
	const struct plan_step *variant = plan->next;

	*flat = (struct flat_header){ 0 };
	if (!variant || variant->kind != STEP_VARIANT || variant->next || !variant->choices->len ||
	    !is_tagging_id(plan, variant))
		return;

	const struct variant_choice *first =
		&g_array_index(variant->choices, struct variant_choice, 0);
	const uint64_t shift = align_up(plan->bits, first->body->align);
	const uint64_t bits = shift + first->body->bits;

	if (first->low == 0 && is_lone_time(first->body) && bits <= 64 && bits % 8 == 0)
		*flat = (struct flat_header){
			.id_count = first->high + 1,
			.id_mask = bit_mask(plan->bits),
			.time_mask = bit_mask(first->body->bits),
			.time_shift = (uint32_t) shift,
			.size = (uint32_t) bits / 8,
		};
}

static bool add_copy(struct flat_event *flat, const struct field_pick *pick)
{
	const struct flat_copy copy = { (uint16_t) (pick->offset / 8), pick->field->offset };
	const uint64_t bits = pick->type->bits;

	/* Words are copied as they are, which takes a little-endian host. */
	if (pick->offset % 8 || pick->type->big_endian || G_BYTE_ORDER != G_LITTLE_ENDIAN)
		return false;
	switch (pick->field->store) {
	case STORE_32:
		flat->words[flat->word_count++] = copy;
		return bits >= 32;
	case STORE_64:
		flat->words[flat->word_count++] = copy;
		flat->words[flat->word_count++] =
			(struct flat_copy){ (uint16_t) (copy.from + 4), (uint16_t) (copy.to + 4) };
		return bits == 64;
	case STORE_STATE:
		flat->state_from = copy.from;
		flat->state_size = (uint8_t) (bits / 8);
		return bits == 32 || bits == 64;
	case STORE_PRIORITY:
		flat->priorities[copy.to == offsetof(struct event, sched_switch.next_priority)] =
			copy.from;
		flat->priority_count++;
		return bits >= 8;
	case STORE_COMM:
		flat->comms[flat->comm_count++] = copy;
		return bits >= 8 * sizeof(struct comm);
	default:
		return false;
	}
}

#define GOES_TO(copy, member) ((copy).to == offsetof(struct event, member))

static enum flat_shape shape_of(const struct flat_event *flat)
{
	if (flat->word_count != 2)
		return FLAT_OTHER;
	if (flat->comm_count == 2 && flat->priority_count && flat->state_size == 8 &&
	    GOES_TO(flat->comms[0], sched_switch.prev_comm) &&
	    GOES_TO(flat->words[0], sched_switch.prev_tid) &&
	    GOES_TO(flat->words[1], sched_switch.next_tid))
		return FLAT_SWITCH;
	if (flat->comm_count == 1 && !flat->state_size && !flat->priority_count &&
	    GOES_TO(flat->comms[0], task.comm) && GOES_TO(flat->words[0], task.tid) &&
	    GOES_TO(flat->words[1], task.target_cpu))
		return FLAT_WAKEUP;
	return FLAT_OTHER;
}

void flat_event_init(struct flat_event *flat, const struct plan_step *plan,
		     const struct binding *binding)
{
	*flat = (struct flat_event){ .size = NOT_FLAT };
	if (plan->next || plan->align > 8 || plan->bits % 8 || plan->bits / 8 > UINT16_MAX)
		return;
	for (guint i = 0; i < plan->picks->len; i++)
		if (!add_copy(flat, pick_at(plan, i)))
			return;
	if (flat->priority_count == 1)
		return;
	for (uint64_t state = 0; flat->state_size && state < FLAT_STATE_COUNT; state++)
		flat->reasons[state] = (uint8_t) binding_switch_reason(binding->encoding, state);
	flat->size = (uint32_t) (plan->bits / 8);
	flat->shape = binding ? shape_of(flat) : FLAT_UNUSED;
}

void flat_store_other(const struct flat_event *flat, const struct binding *binding,
		      const uint8_t *source, struct event *restrict event)
{
	char *target = (char *) event;

	for (size_t i = 0; i < flat->comm_count; i++)
		flat_copy_comm(target + flat->comms[i].to, source + flat->comms[i].from);
	for (size_t i = 0; i < flat->word_count; i++)
		memcpy(target + flat->words[i].to, source + flat->words[i].from, 4);
	if (flat->priority_count)
		flat_store_priorities(flat, binding, source, event);
	if (flat->state_size)
		flat_store_state(flat, binding,
				 flat->state_size == 8 ? load_le64(source + flat->state_from)
						       : load_le32(source + flat->state_from),
				 event);
}
