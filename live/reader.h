/* Sources for LTTng's traces, live or recorded, which choose what decodes them. */
#pragma once

#include "live/babeltrace/source.h"
#include "live/files/recording.h"
#include "live/relay/listing.h"
#include "live/source.h"

enum reader_choice {
	READER_AUTO,
	READER_NATIVE,
	READER_BABELTRACE,
};

struct reader_options {
	enum reader_choice choice;
	struct call_events calls;
	bool from_start;     /* live: begin at the oldest data. Only the native reader can */
	bool catches_up;     /* live: or else at the recent past, if there is one. Likewise */
	struct boot_id boot; /* live: whose domains to keep, if that is known. Likewise */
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
