/* One live session: keeps a reader on it, and its analysis going across that reader's failures. */
#ifndef SRC_WATCH_ATTACHMENT_H
#define SRC_WATCH_ATTACHMENT_H

#include "live/tracer/tracer.h"
#include "src/monitor.h"

/* The most relay entries of one host and name that are read together. */
#define DOMAIN_LIMIT 16

struct attachment_options {
	bool from_start;
	bool impatient;	       /* give up on a session that cannot be read from the outset */
	struct tracer *tracer; /* the one that made this session, or NULL */
};

enum attachment_state {
	ATTACHMENT_ACTIVE,
	ATTACHMENT_ENDED,
	ATTACHMENT_GIVEN_UP, /* and that has been logged */
};

struct attachment;

/* `entry` gives the host and the name. Reading starts at the first attachment_listed(). */
struct attachment *attachment_new(struct monitor *monitor, const struct relay_address *relay,
				  const struct relay_session *entry,
				  const struct attachment_options *options);

/* Ends its session too. */
void attachment_free(struct attachment *source);

/*
 * The relay has answered, with these entries for the session, or none. `elapsed` is the ns that
 * it has been answering since the last call, and is all that counts towards silence.
 */
void attachment_listed(struct attachment *source, const struct relay_session *entries, size_t count,
		       int64_t elapsed);

/* While the relay itself is down, nothing is held against its sessions. */
void attachment_set_relay_down(struct attachment *source, bool down);

/* Evaluates the rules on its health. */
void attachment_assess(struct attachment *source);

enum attachment_state attachment_state(const struct attachment *source);

/* Whether it has been reading that entry. */
bool attachment_reads(const struct attachment *source, uint64_t id);

/* Whether it is the session that a URL names. */
bool attachment_matches(const struct attachment *source, const struct live_url *url);

#endif
