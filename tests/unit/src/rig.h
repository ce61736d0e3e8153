/* A monitor with no outputs and one session, to be fed events and asked questions. */
#pragma once

#include "src/commands/monitor.h"
#include "src/render/render.h"
#include "tests/unit/providers/script.h"

struct rig {
	struct monitor monitor;
	struct session *session;
	struct host *host;
	json_t *records; /* every one so far */
};

/* `settings` are values for --set, ended by NULL. `rig` must not move. */
void rig_open(struct rig *rig, const char *const *settings);
void rig_close(struct rig *rig);

/* Takes the request's reference, and returns a new one to the answer, or to its `error`. */
json_t *rig_ask(const struct rig *rig, json_t *request);
