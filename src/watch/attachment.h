/* One boot's session on a relay: keeps a reader attached to it, across that reader's failures. */
#pragma once

#include "live/tracer/tracer.h"
#include "src/watch/live_session.h"

/* The most relay entries of one host and name that are read together. */
#define DOMAIN_LIMIT 16

/* An entry of the relay that a reader has found to be another boot's. */
struct stray {
	uint64_t id;
	struct boot_id boot;
};

struct attachment_options {
	bool from_start;
	bool impatient;	       /* give up on a session that cannot be read from the outset */
	struct tracer *tracer; /* the one that made this session, or NULL */
	GArray *strays;	       /* where it adds those that it finds; borrowed */
};

enum attachment_state {
	ATTACHMENT_ACTIVE,
	ATTACHMENT_ENDED,
	ATTACHMENT_GIVEN_UP, /* and that has been logged */
};

/* Times are on the monotonic clock. */
struct attachment {
	struct live_session live;
	enum attachment_state state;
	struct attachment_options options;
	struct relay_address relay;
	struct relay_session domains[DOMAIN_LIMIT];
	size_t domain_count;

	bool held; /* attached, but nothing is delivered until it is known whose name it takes */
	struct reader_options opened_with;
	int64_t created, opened, retry_at, backoff;
	struct failure failure; /* the last reader's */
	bool broken;		/* and the relay has not yet shown whose fault that is */
	/* Both hold since the session had made this many deliveries. */
	uint64_t deliveries;
	bool reported; /* a failure has been logged */
	int64_t unlisted_ns;
};

/*
 * `entry` gives the host and the name. Reading starts at the first attachment_listed(). With a
 * `boot`, which may be NULL, it reads only that one's entries, and starts held.
 */
struct attachment *attachment_new(const struct watch *watch, const struct relay_address *relay,
				  const struct relay_session *entry, const struct boot_id *boot,
				  const struct attachment_options *options);
/* Ends its session too. */
void attachment_free(struct attachment *attachment);

/*
 * The relay has answered, with these entries for the session, or none. `elapsed` is the ns that
 * it has been answering since the last call, and is all that counts towards silence.
 */
void attachment_listed(struct attachment *attachment, const struct relay_session *entries,
		       size_t count, int64_t elapsed);
void attachment_release(struct attachment *attachment);
/* While the relay itself is down, nothing is held against its sessions. */
void attachment_set_relay_down(struct attachment *attachment, bool down);
/* Whether it has been reading that entry. */
bool attachment_reads(const struct attachment *attachment, uint64_t id);
