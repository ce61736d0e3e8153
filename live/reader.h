/* Sources for LTTng's traces, live or recorded, which choose what decodes them. */
#ifndef LIVE_READER_H
#define LIVE_READER_H

#include "live/files/recording.h"
#include "live/relay/listing.h"
#include "live/source.h"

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

/* Both copy their arguments, and report every failure through `ended`. */
struct source *reader_open_recording(struct ev_loop *loop, const struct recording *recording,
				     const struct reader_options *options,
				     const struct source_sink *sink);
/* `domains` are the relay's entries that share the session's host and name. */
struct source *reader_open_live(struct ev_loop *loop, const struct relay_address *relay,
				const struct relay_session *domains, size_t domain_count,
				const struct reader_options *options,
				const struct source_sink *sink);

/* Takes in a domain that appeared later. False if this reader has to be reopened to see it. */
bool reader_add_domain(struct source *source, const struct relay_session *domain);

/* A program that opens readers calls reader_child_main() when argv[1] is READER_CHILD. */
#define READER_CHILD "--child=babeltrace"
int reader_child_main(int argc, char **argv);

#endif
