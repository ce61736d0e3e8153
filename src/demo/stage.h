/* What the demo watches: a private relay, and a replay of the bundled recording into it. */
#ifndef SRC_DEMO_STAGE_H
#define SRC_DEMO_STAGE_H

#include "live/system/failure.h"

#include <stdint.h>
#include <sys/types.h>

#define STAGE_HOST "hv1"
#define STAGE_SESSION "tour"

/* Valid when zeroed. */
struct stage {
	char *directory; /* private and temporary */
	uint16_t control_port, data_port, live_port;
	pid_t relay, replay; /* 0 unless running */
};

/* Unpacks the recording and starts the relay on free loopback ports. Blocks until it answers. */
bool stage_build(struct stage *stage, struct failure *failure);

/* Starts the replay, which waits for a viewer. `speed` is as for `schedwatch replay`. */
bool stage_play(struct stage *stage, const char *speed, struct failure *failure);

/* Ends both processes and removes every file. */
void stage_strike(struct stage *stage);

#endif
