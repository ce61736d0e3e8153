/* One live session: keeps a reader on it, and its analysis going across that reader's failures. */
#ifndef SRC_WATCH_SOURCE_H
#define SRC_WATCH_SOURCE_H

#include "live/local/tracer.h"
#include "src/monitor.h"

/* The most relay entries of one host and name that are read together. */
#define DOMAIN_LIMIT 16

struct source_options {
	bool from_start;
	bool impatient;	       /* give up on a session that cannot be read from the outset */
	struct tracer *tracer; /* the one that made this session, or NULL */
};

enum source_state {
	SOURCE_ACTIVE,
	SOURCE_ENDED,
	SOURCE_GIVEN_UP, /* and that has been logged */
};

struct source;

/* `entry` gives the host and the name. Reading starts at the first source_listed(). */
struct source *source_new(struct monitor *monitor, const struct relay_address *relay,
			  const struct relay_session *entry, const struct source_options *options);

/* Ends its session too. */
void source_free(struct source *source);

/*
 * The relay has answered, with these entries for the session, or none. `elapsed` is the ns that
 * it has been answering since the last call, and is all that counts towards silence.
 */
void source_listed(struct source *source, const struct relay_session *entries, size_t count,
		   int64_t elapsed);

/* While the relay itself is down, nothing is held against its sessions. */
void source_set_relay_down(struct source *source, bool down);

/* Evaluates the rules on its health. */
void source_assess(struct source *source);

enum source_state source_state(const struct source *source);

/* Whether it has been reading that entry. */
bool source_reads(const struct source *source, uint64_t id);

/* Whether it is the session that a URL names. */
bool source_matches(const struct source *source, const struct live_url *url);

#endif
