/* Turns one session, live or recorded, into ordered events without ever blocking the loop. */
#ifndef LIVE_READER_H
#define LIVE_READER_H

#include "live/listing.h"
#include "live/recording.h"
#include "providers/event.h"

#include <ev.h>

enum reader_choice {
	READER_AUTO,
	READER_NATIVE,
	READER_BABELTRACE,
};

/* A user's own function events, read beside lttng-ust's. Empty strings if there are none. */
struct call_events {
	char entry[256];
	char exit[256];
	char field[256]; /* an address or a text that names the function */
};

struct reader_options {
	enum reader_choice choice;
	struct call_events calls;
	bool from_start; /* live: begin at the oldest data. Only the native reader can */
};

/* What one trace's metadata declares. */
struct trace_info {
	uint8_t uuid[16];    /* zeroes if it has none */
	uint8_t boot_id[16]; /* LTTng gives the clock that of the traced host; likewise */
	bool user_space;
	uint32_t event_kinds; /* EVENT_BIT() of each kind that it can produce */
	char channel[64];     /* the name of one of its channels, for remedies; may be empty */
};

enum reader_end {
	READER_FINISHED, /* the session is over, and all of it was delivered */
	READER_BUSY,	 /* the session already has a viewer */
	READER_REFUSED,	 /* the chosen reader cannot read this format: trying again is no use */
	READER_BROKEN,	 /* anything else: the relay went away, a child died, a file is damaged */
};

/* Called from the loop, never from a reader_*() function. Only `ended` may close the reader. */
struct reader_sink {
	/* Live: the relay has this viewer attached, so whatever is traced from now on is seen. */
	void (*attached)(void *context);
	/* Before a trace's first event, and again whenever its event kinds grow. */
	void (*described)(void *context, const struct trace_info *trace);
	/*
	 * Times never decrease, and the last event carries the newest time that is known to be
	 * complete. A live reader delivers whenever that time has moved, and not otherwise.
	 */
	void (*delivered)(void *context, const struct event_batch *batch);
	/* Live: everything that can be had from the relay for now has been delivered. */
	void (*caught_up)(void *context);
	/* A line for the log. A warning is something the operator should act on. */
	void (*noted)(void *context, bool warning, const char *message);
	/* The last call. `failure` is NULL for READER_FINISHED. */
	void (*ended)(void *context, enum reader_end end, const struct failure *failure);
	void *context;
};

struct reader;

/* Both copy their arguments, and report every failure through `ended`. */
struct reader *reader_open_recording(struct ev_loop *loop, const struct recording *recording,
				     const struct reader_options *options,
				     const struct reader_sink *sink);
/* `domains` are the relay's entries that share the session's host and name. */
struct reader *reader_open_live(struct ev_loop *loop, const struct relay_address *relay,
				const struct relay_session *domains, size_t domain_count,
				const struct reader_options *options,
				const struct reader_sink *sink);

/* Takes in a domain that appeared later. False if this reader has to be reopened to see it. */
bool reader_add_domain(struct reader *reader, const struct relay_session *domain);

/* Recordings: holds back further batches. May be called from `delivered`. */
void reader_pause(struct reader *reader, bool paused);

/* Recordings: the part that has been read, from 0 to 1. */
double reader_progress(const struct reader *reader);

/* "native" or "babeltrace": a constant string. */
const char *reader_name(const struct reader *reader);

/* Returns at once, whatever the relay or a child is doing. Accepts NULL. */
void reader_close(struct reader *reader);

/* A program that opens readers calls reader_child_main() when argv[1] is READER_CHILD. */
#define READER_CHILD "--child=babeltrace"
int reader_child_main(int argc, char **argv);

#endif
