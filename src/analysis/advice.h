/* The account of one session's blind spots, which is reviewed each second and logged once. */
#pragma once

#include "src/analysis/blindness.h"

struct advice {
	char kernel_channel[64]; /* for remedies; may be empty */
	bool logs;
	GArray *spots; /* struct blind_spot: those that there are now */
	struct {
		bool logged;
		uint64_t count;	  /* as at the last review */
		int64_t moved_at; /* when that was last seen to change */
	} causes[BLINDNESS_LIMIT];
};

void advice_init(struct advice *advice, bool logs);
void advice_release(struct advice *advice);

/* Call it at each tick, and with `ending` when the session ends. */
void advice_review(struct advice *advice, const struct scope *scope,
		   const struct call_events *calls, bool ending);
/* Logs what the trace lacks for answers about those enum event_topic. */
void advice_on_answers(const struct advice *advice, const struct scope *scope, unsigned topics);
