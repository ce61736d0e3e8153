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

static bool has_form(const struct plan_step *id, const struct plan_step *time,
		     struct header_form form)
{
	return id->bits == form.id_bits && id->bits % time->align == 0 &&
	       time->bits == form.time_bits;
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
	const bool large = has_form(plan, first->body, LARGE_HEADER);

	if (first->low == 0 && is_lone_time(first->body) &&
	    (large || has_form(plan, first->body, COMPACT_HEADER)))
		*flat = (struct flat_header){ first->high + 1, large };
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
		flat->state_mask = bits == 64 ? UINT64_MAX : UINT32_MAX;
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

#define AT(member) offsetof(struct event, member)
#define NOWHERE UINT16_MAX

static uint16_t word_from(const struct flat_event *flat, size_t to)
{
	for (size_t i = 0; i < flat->word_count; i++)
		if (flat->words[i].to == to)
			return flat->words[i].from;
	return NOWHERE;
}

/* Whether that one of its names goes to `comm`, and what follows it to `tid`. */
static bool names_thread(const struct flat_event *flat, size_t index, size_t comm, size_t tid)
{
	return flat->comms[index].to == comm &&
	       word_from(flat, tid) == flat->comms[index].from + FLAT_TID_AT;
}

static bool fit_switch(struct flat_event *flat, uint32_t size)
{
	const uint16_t pid_from = word_from(flat, AT(sched_switch.prev_pid));
	const bool has_pid = pid_from != NOWHERE;

	flat->extra_from = has_pid ? pid_from : 0;
	flat->no_extra = has_pid ? 0 : ID_UNKNOWN;
	return flat->comm_count == 2 && flat->word_count == 2 + has_pid && flat->priority_count &&
	       flat->state_size && flat->state_from + sizeof(uint64_t) <= size &&
	       names_thread(flat, 0, AT(sched_switch.prev_comm), AT(sched_switch.prev_tid)) &&
	       names_thread(flat, 1, AT(sched_switch.next_comm), AT(sched_switch.next_tid)) &&
	       flat->priorities[0] == flat->comms[0].from + FLAT_PRIORITY_AT &&
	       flat->priorities[1] == flat->comms[1].from + FLAT_PRIORITY_AT;
}

static bool fit_wakeup(struct flat_event *flat)
{
	flat->extra_from = word_from(flat, AT(task.target_cpu));
	return flat->comm_count == 1 && flat->word_count == 2 && flat->extra_from != NOWHERE &&
	       !flat->state_size && !flat->priority_count &&
	       names_thread(flat, 0, AT(task.comm), AT(task.tid));
}

static enum flat_shape fit_shape(struct flat_event *flat, uint32_t size)
{
	if (fit_switch(flat, size))
		return FLAT_SWITCH;
	return fit_wakeup(flat) ? FLAT_WAKEUP : FLAT_OTHER;
}

struct flat_stride flat_event_init(struct flat_event *flat, const struct plan_step *plan,
				   const struct binding *binding)
{
	struct flat_stride stride = { .size = NOT_FLAT };

	*flat = (struct flat_event){ 0 };
	if (plan->next || plan->align > 8 || plan->bits % 8 || plan->bits / 8 > UINT16_MAX)
		return stride;
	for (guint i = 0; i < plan->picks->len; i++)
		if (!add_copy(flat, pick_at(plan, i)))
			return stride;
	if (flat->priority_count == 1)
		return stride;
	for (uint64_t state = 0; flat->state_size && state < FLAT_STATE_COUNT; state++)
		flat->reasons[state] = (uint8_t) binding_switch_reason(binding->encoding, state);
	stride.size = (uint32_t) (plan->bits / 8);
	stride.shape = binding ? fit_shape(flat, stride.size) : FLAT_UNUSED;
	return stride;
}

void flat_store_other(const struct flat_event *flat, const struct binding *binding,
		      const uint8_t *source, struct event *restrict event)
{
	char *target = (char *) event;

	*event = binding->blank;
	for (size_t i = 0; i < flat->comm_count; i++)
		memcpy(target + flat->comms[i].to, source + flat->comms[i].from,
		       sizeof(struct comm));
	for (size_t i = 0; i < flat->word_count; i++)
		memcpy(target + flat->words[i].to, source + flat->words[i].from, 4);
	if (flat->priority_count) {
		event->sched_switch.prev_priority =
			source[flat->priorities[0]] + binding->priority_bias;
		event->sched_switch.next_priority =
			source[flat->priorities[1]] + binding->priority_bias;
	}
	if (flat->state_size)
		flat_store_state(flat, binding,
				 flat->state_size == 8 ? load_le64(source + flat->state_from)
						       : load_le32(source + flat->state_from),
				 event);
}
