/* A session that the recorder feeds with no relay between, across that recorder's failures. */
#pragma once

#include "src/watch/live_session.h"

struct direct;

/* `failed` is called on the loop for each failure, after which another recorder is tried. */
struct direct *direct_new(const struct watch *watch, const char *name, unsigned topics,
			  void (*failed)(void *context, const struct failure *failure),
			  void *context);
/* Ends its session too. Accepts NULL. */
void direct_free(struct direct *direct);

/* Whether the probes have ever been in the kernel, and so there is a session. */
bool direct_has_started(const struct direct *direct);

/* Evaluates the rules on its health. */
void direct_assess(struct direct *direct);
