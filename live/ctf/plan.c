#include "live/ctf/plan.h"

#include <string.h>

/* Named types can nest into exponentially many fields. */
#define WORK_LIMIT ((size_t) 1 << 21)
/* Bounds the time that one event can take. */
#define PLAN_STEP_LIMIT 1024

/* An integer that a later sequence or variant may refer to. */
struct earlier_integer {
	const struct member *member;
	struct plan_step *block;
	uint64_t offset;
};

struct compiler {
	struct planner *planner;
	GArray *integers; /* those in scope, the nearest last */
	unsigned slot_count;
	bool in_header;
	struct plan_step *last; /* of the list being built */
	unsigned step_count;
};

static void compile_type(struct compiler *compiler, const struct type *type,
			 const struct bound_field *field);

static void step_free(void *pointer)
{
	struct plan_step *step = pointer;

	g_array_unref(step->picks);
	g_clear_pointer(&step->choices, g_array_unref);
	g_free(step);
}

void planner_init(struct planner *planner)
{
	*planner = (struct planner){ .steps = g_ptr_array_new_with_free_func(step_free) };
}

void planner_clear(struct planner *planner)
{
	g_ptr_array_unref(planner->steps);
}

bool planner_spend(struct planner *planner, size_t amount)
{
	planner->work += amount;
	if (planner->work > WORK_LIMIT)
		planner->refusal = "its events have too many fields";
	return !planner->refusal;
}

static struct plan_step *add_step(struct compiler *compiler, enum step_kind kind, uint32_t align)
{
	struct plan_step *step = g_new(struct plan_step, 1);

	*step = (struct plan_step){ .kind = kind, .align = align };
	step->picks = g_array_new(FALSE, FALSE, sizeof(struct field_pick));
	g_ptr_array_add(compiler->planner->steps, step);
	planner_spend(compiler->planner, ++compiler->step_count > PLAN_STEP_LIMIT ? WORK_LIMIT : 2);
	if (compiler->last)
		compiler->last->next = step;
	return compiler->last = step;
}

/* Adds room to the last block if the padding before it is known. Returns its offset there. */
static uint64_t reserve(struct compiler *compiler, uint32_t align, uint64_t bits)
{
	struct plan_step *block = compiler->last;

	if (block->kind != STEP_BLOCK || (block->bits && align > block->align))
		block = add_step(compiler, STEP_BLOCK, align);
	block->align = MAX(block->align, align);
	block->bits = align_up(block->bits, align) + bits;
	return block->bits - bits;
}

static void add_pick(struct compiler *compiler, struct plan_step *block, struct field_pick pick)
{
	if (pick.type->big_endian && (pick.type->bits % 8 || pick.type->align % 8))
		compiler->planner->refusal = "it has a big-endian bit field";

	g_array_append_val(block->picks, pick);
}

/* Has the integer called `name` saved in a slot for `step`. Returns its type, or NULL. */
static const struct type *refer(struct compiler *compiler, struct plan_step *step, const char *name)
{
	for (guint i = compiler->integers->len; i-- && planner_spend(compiler->planner, 1);) {
		const struct earlier_integer *integer =
			&g_array_index(compiler->integers, struct earlier_integer, i);

		if (strcmp(integer->member->name, name) != 0)
			continue;
		if (compiler->slot_count == SLOT_LIMIT)
			break;
		step->slot = compiler->slot_count++;
		add_pick(compiler, integer->block,
			 (struct field_pick){ PICK_SLOT, step->slot, integer->offset,
					      integer->member->type, NULL });
		return integer->member->type;
	}
	compiler->planner->refusal = "a length or a tag in it is not a nearby integer";
	return NULL;
}

static void compile_member(struct compiler *compiler, const struct member *member,
			   const struct bound_field *field)
{
	const struct type *type = member->type;

	compile_type(compiler, type, field);
	if (type->kind != TYPE_INTEGER || compiler->planner->refusal)
		return;

	const struct earlier_integer integer = { member, compiler->last,
						 compiler->last->bits - type->bits };

	g_array_append_val(compiler->integers, integer);
	if (compiler->in_header && member->role == ROLE_EVENT_ID)
		add_pick(compiler, integer.block,
			 (struct field_pick){ PICK_SLOT, SLOT_EVENT_ID, integer.offset, type,
					      NULL });
}

static const struct bound_field *field_for(const struct binding *binding, enum field_scope scope,
					   const struct type *structure,
					   const struct member *member)
{
	for (size_t i = 0; binding && i < binding->field_count; i++) {
		const struct bound_field *field = &binding->fields[i];

		if (field->scope == scope && !strcmp(member->name, field->name) &&
		    type_find(structure, field->name) == member)
			return field;
	}
	return NULL;
}

static void compile_structure(struct compiler *compiler, const struct type *type,
			      const struct binding *binding, enum field_scope scope)
{
	const guint outer_integers = compiler->integers->len;

	if (!type)
		return;
	reserve(compiler, type->align, 0);
	for (guint i = 0; i < type->members->len && !compiler->planner->refusal; i++)
		compile_member(compiler, type_member(type, i),
			       field_for(binding, scope, type, type_member(type, i)));
	g_array_set_size(compiler->integers, outer_integers);
}

/* A list of its own, for a loop's element or a variant's option. */
static const struct plan_step *compile_body(struct compiler *compiler, const struct type *type)
{
	struct plan_step *outer = g_steal_pointer(&compiler->last);
	const struct plan_step *body = add_step(compiler, STEP_BLOCK, 1);

	compile_type(compiler, type, NULL);
	compiler->last = outer;
	return body;
}

static void compile_variant(struct compiler *compiler, const struct type *type)
{
	struct plan_step *step = add_step(compiler, STEP_VARIANT, 1);
	const struct type *tag = refer(compiler, step, type->reference);
	const GArray *ranges = type->ranges || !tag ? type->ranges : tag->ranges;

	step->choices = g_array_new(FALSE, FALSE, sizeof(struct variant_choice));
	if (!ranges) {
		compiler->planner->refusal = "the tag of a variant in it is not an enumeration";
		return;
	}
	for (guint i = 0; i < ranges->len; i++) {
		const struct named_range *range = &g_array_index(ranges, struct named_range, i);
		const struct member *option = type_find(type, range->name);

		if (!planner_spend(compiler->planner, 1 + type->members->len / 8))
			return;
		if (!option)
			continue;

		const struct variant_choice choice = { range->low, range->high,
						       compile_body(compiler, option->type) };

		g_array_append_val(step->choices, choice);
	}
}

static void compile_list(struct compiler *compiler, const struct type *type,
			 const struct bound_field *field)
{
	g_assert(type->element);

	const enum step_kind kind = type->kind == TYPE_ARRAY ? STEP_REPEAT
				    : type->element->fixed   ? STEP_SEQUENCE
							     : STEP_LOOP;

	/* The step's alignment is also each element's. */
	if (type->align > type->element->align)
		reserve(compiler, type->align, 0);

	struct plan_step *step = add_step(compiler, kind, type->element->align);

	step->count = type->length;
	step->bits = type->element->bits;
	step->field = field;
	if (kind != STEP_REPEAT)
		refer(compiler, step, type->reference);
	if (kind != STEP_SEQUENCE)
		step->body = compile_body(compiler, type->element);
}

static void compile_type(struct compiler *compiler, const struct type *type,
			 const struct bound_field *field)
{
	if (type->has_clock && (!compiler->in_header || type->element))
		compiler->planner->refusal = "it has a timestamp outside an event's header";
	if (!planner_spend(compiler->planner, 1))
		return;
	if (type->kind == TYPE_STRUCT && (!type->fixed || compiler->in_header)) {
		compile_structure(compiler, type, NULL, SCOPE_PAYLOAD);
	} else if (type->fixed) {
		const uint64_t offset = reserve(compiler, type->align, type->bits);

		if (field || type->has_clock)
			add_pick(compiler, compiler->last,
				 (struct field_pick){ field ? PICK_FIELD : PICK_CLOCK, 0, offset,
						      type, field });
	} else if (type->kind == TYPE_STRING) {
		add_step(compiler, STEP_STRING, type->align)->field = field;
	} else if (type->kind == TYPE_VARIANT) {
		compile_variant(compiler, type);
	} else {
		compile_list(compiler, type, field);
	}
}

static const struct plan_step *compile(struct planner *planner, const struct event_layout *layout,
				       const struct binding *binding, bool in_header)
{
	g_autoptr(GArray) integers = g_array_new(FALSE, FALSE, sizeof(struct earlier_integer));
	struct compiler compiler = { planner, integers, SLOT_EVENT_ID + 1, in_header, NULL, 0 };
	const struct plan_step *first = add_step(&compiler, STEP_BLOCK, 1);

	compile_structure(&compiler, layout->common_context, binding, SCOPE_CONTEXT);
	compile_structure(&compiler, layout->own_context, NULL, SCOPE_CONTEXT);
	compile_structure(&compiler, layout->payload, binding, SCOPE_PAYLOAD);
	return first;
}

const struct plan_step *plan_header(struct planner *planner, const struct type *header)
{
	return compile(planner, &(struct event_layout){ .payload = header }, NULL, true);
}

const struct plan_step *plan_event(struct planner *planner, const struct event_layout *layout,
				   const struct binding *binding)
{
	return compile(planner, layout, binding, false);
}

enum field_shape layout_shape_of(const void *layout, enum field_scope scope, const char *name)
{
	const struct event_layout *scopes = layout;
	const struct member *member =
		type_find(scope == SCOPE_PAYLOAD ? scopes->payload : scopes->common_context, name);

	if (!member)
		return SHAPE_NONE;
	if (member->type->kind == TYPE_INTEGER)
		return SHAPE_INTEGER;
	if (member->type->kind == TYPE_STRING)
		return SHAPE_TEXT;

	const struct type *element = member->type->element;

	if (!element || element->kind != TYPE_INTEGER)
		return SHAPE_NONE;
	if (member->type->kind == TYPE_SEQUENCE && element->bits == 64 && !element->big_endian &&
	    element->align >= 8 && element->align <= 64)
		return SHAPE_ADDRESSES;
	if (element->bits != 8 || element->align != 8)
		return SHAPE_NONE;
	return element->is_character ? SHAPE_TEXT : SHAPE_BYTES;
}
