/* Passes records on in their order, for a few milliseconds in each turn of the loop. */
#pragma once

#include "src/alerts/record.h"

#include <ev.h>

/* Beyond so many that wait, the loop has to. */
#define PACER_LIMIT 32768

/* Set the first three members, and call pacer_init(). */
struct pacer {
	struct ev_loop *loop;
	void (*pass)(void *context, const struct record *record);
	void *context;

	GQueue waiting;
	unsigned turn; /* the loop's iteration in which `spent` was */
	int64_t spent; /* ns */
	ev_timer later;
};

void pacer_init(struct pacer *pacer);
/* It takes a reference. */
void pacer_add(struct pacer *pacer, const struct record *record);
/* Passes on all that wait. After this it needs no other ending. */
void pacer_flush(struct pacer *pacer);
