/* The native source for a live session: a viewing, a connection and the loop's clock. */
#pragma once

#include "live/relay/rewind.h"
#include "live/relay/url.h"

#include <ev.h>

/* It keeps the domains of `boot`, or of the first that it sees if that is not known. */
struct source *relay_source_open(struct ev_loop *loop, const struct relay_address *relay,
				 const struct relay_session *domains, size_t domain_count,
				 const struct call_events *calls, const struct rewind *rewind,
				 const struct boot_id *boot, const struct source_sink *sink);

/* Takes in a domain that appeared later. False if it has ended, or has too many. */
bool relay_source_add_domain(struct source *source, const struct relay_session *domain);

/* After `ended`: whether it only looked, and another is to be opened with this `rewind`. */
bool relay_source_has_past(const struct source *source, struct rewind *rewind);
