/* What the demo watches: a private relay, and a replay of the bundled recording into it. */
#pragma once

#include "live/system/failure.h"

#include <stdint.h>
#include <sys/types.h>

#define DEMO_HOST "hv1"
#define DEMO_SESSION "tour"

/* Valid when zeroed. */
struct demo_relay {
	char *directory; /* private and temporary */
	uint16_t control_port, data_port, live_port;
	pid_t relay, replay; /* positive while running */
};

/* Unpacks the recording and starts the relay on free loopback ports. Blocks until it answers. */
bool demo_relay_start(struct demo_relay *setup, struct failure *failure);

/* Starts the replay, which waits for a viewer. `speed` is as for `schedwatch replay`. */
bool demo_relay_play(struct demo_relay *setup, const char *speed, struct failure *failure);

/* Ends both processes and removes every file. */
void demo_relay_end(struct demo_relay *setup);
