/* Follows a plan through the bytes of any event. */
#pragma once

#include "live/ctf/plan.h"

/* The part of a packet that is in memory. */
struct window {
	const uint8_t *bytes;
	uint64_t offset; /* of bytes[0] in the packet */
	size_t length;
};

enum walk_status {
	WALK_DONE,
	WALK_SHORT, /* the window ends too soon */
	WALK_DAMAGED,
};

/* Positions are in bits from the start of the packet. */
struct walk {
	struct window window;
	uint64_t position; /* not before the window */
	uint64_t content_end;
	uint64_t clock;
	const struct binding *binding; /* these three are for a plan that has a binding */
	struct event *event;
	GString *text;
	uint64_t slots[SLOT_LIMIT];
};

enum walk_status walk_plan(struct walk *walk, const struct plan_step *plan);
