/* Does errands in their order, for a few milliseconds in each turn of the loop. */
#pragma once

#include "src/outputs/turn.h"

#include <glib.h>

/* Beyond so many that wait, the loop has to. */
#define PACER_LIMIT 32768

/* `run` is called exactly once, and owns `data`. */
struct errand {
	void (*run)(void *context, void *data);
	void *context, *data;
};

struct pacer {
	struct ev_loop *loop;
	GQueue waiting; /* struct errand */
	struct turn_budget budget;
	ev_timer later;
};

/* With no loop, each errand is done at once. */
void pacer_init(struct pacer *pacer, struct ev_loop *loop);
void pacer_add(struct pacer *pacer, struct errand errand);
/* Does all that wait. After this it needs no other ending. */
void pacer_flush(struct pacer *pacer);
