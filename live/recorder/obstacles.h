/* What can keep the recorder from starting. Finding out loads nothing into the kernel. */
#pragma once

#include "live/system/failure.h"

struct requirement {
	const char *subject;
	const char *met; /* what there is to say if it is */
	bool (*is_met)(struct failure *failure);
	bool essential; /* otherwise the recorder starts without it, and sees less */
};

/* Ended by one with no subject. */
extern const struct requirement recorder_requirements[];

/* Whether this program has the recorder in it. */
bool recorder_is_built(void);

/* Fails with the first essential requirement that is not met. */
bool recorder_can_start(struct failure *failure);
