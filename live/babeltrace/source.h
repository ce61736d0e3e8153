/* Sources that run libbabeltrace2 in a child. They need libev's default loop, which reaps. */
#pragma once

#include "live/files/recording.h"
#include "live/relay/url.h"

#include <ev.h>

struct source *babeltrace_open_recording(struct ev_loop *loop, const struct recording *recording,
					 const struct call_events *calls,
					 const struct source_sink *sink);
/* It sees only the domains that exist when it attaches, and only from their newest data on. */
struct source *babeltrace_open_live(struct ev_loop *loop, const struct relay_address *relay,
				    const struct relay_session *domains, size_t domain_count,
				    const struct call_events *calls,
				    const struct source_sink *sink);

/* A program that opens readers calls reader_child_main() when argv[1] is READER_CHILD. */
#define READER_CHILD "--child=babeltrace"
int reader_child_main(int argc, char **argv);
