/*
 * A plan is the list of steps that gets through one event, or one event header, picking out the
 * few fields that matter. Neighbours of fixed size make a single step.
 */
#pragma once

#include "live/binding.h"
#include "live/ctf/type.h"

/* Slots hold the lengths and tags that later steps need. In a header, the first is the id. */
#define SLOT_LIMIT 256
#define SLOT_EVENT_ID 0

/* A field at a known offset in a block. */
struct field_pick {
	enum {
		PICK_SLOT,
		PICK_CLOCK,
		PICK_FIELD
	} kind;
	unsigned slot;
	uint64_t offset;
	const struct type *type;
	const struct bound_field *field;
};

/* The steps for one range of a variant's tag. */
struct variant_choice {
	uint64_t low, high;
	const struct plan_step *body;
};

enum step_kind {
	STEP_BLOCK, /* `bits` long, with `picks` */
	STEP_STRING,
	STEP_SEQUENCE, /* the slot's number of elements, each `bits` long */
	STEP_LOOP,     /* `body`, as many times as the slot says */
	STEP_REPEAT,   /* `body`, `count` times */
	STEP_VARIANT,  /* the one of `choices` that the slot selects */
};

struct plan_step {
	enum step_kind kind;
	uint32_t align;
	unsigned slot;
	uint64_t bits;
	uint64_t count;
	const struct bound_field *field; /* where a string or a sequence goes, or NULL */
	GArray *picks;			 /* struct field_pick */
	GArray *choices;		 /* struct variant_choice */
	const struct plan_step *body;
	const struct plan_step *next;
};

/* Owns one trace's steps. */
struct planner {
	GPtrArray *steps;
	size_t work;
	const char *refusal; /* why a plan could not be made; once set, plans are meaningless */
};

/* The structures that follow an event's header, in order. Any may be NULL. */
struct event_layout {
	const struct type *common_context, *own_context, *payload;
};

void planner_init(struct planner *planner);
void planner_clear(struct planner *planner);

/* Counts work or memory against the limit for one trace. False once anything was refused. */
bool planner_spend(struct planner *planner, size_t amount);

const struct plan_step *plan_header(struct planner *planner, const struct type *header);
/* `binding` is NULL for an event that is only skipped. It must outlive the plan. */
const struct plan_step *plan_event(struct planner *planner, const struct event_layout *layout,
				   const struct binding *binding);

/* The shape_of() of a class view whose context is a struct event_layout. */
enum field_shape layout_shape_of(const void *layout, enum field_scope scope, const char *name);
