/* Says once for each session what keeps it from being seen whole, and what to do about it. */
#pragma once

#include "live/reader.h"
#include "src/alerts/alert.h"

/* Valid when zeroed. */
struct advice {
	char kernel_channel[64]; /* for remedies; may be empty */
	uint32_t given;		 /* a bit for each piece */
};

/* Call it at each tick, and with `ending` when the session ends. */
void advice_give(struct advice *advice, const struct scope *scope, const struct call_events *calls,
		 bool ending);
