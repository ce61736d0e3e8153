/* What the demo watches: a private relay, and replays of the bundled recordings into it. */
#pragma once

#include "live/system/failure.h"

#include <stdint.h>
#include <sys/types.h>

#define DEMO_REPLAY_LIMIT 3

/* One session: a trace of the bundled ones, and the names that it goes by. */
struct demo_session {
	const char *trace, *host, *name;
};

/* Valid when zeroed. */
struct demo_relay {
	char *directory; /* private and temporary */
	uint16_t control_port, data_port, live_port;
	pid_t relay, replays[DEMO_REPLAY_LIMIT]; /* positive once started */
	size_t replay_count;
};

/* Unpacks the recordings and starts the relay on free loopback ports. Blocks until it answers. */
bool demo_relay_start(struct demo_relay *setup, struct failure *failure);

/* Starts another replay, which waits for a viewer. `speed` is as for `schedwatch replay`. */
bool demo_relay_play(struct demo_relay *setup, const struct demo_session *session,
		     const char *speed, struct failure *failure);

/* Ends the processes and removes every file. */
void demo_relay_end(struct demo_relay *setup);
