/* What the parts of a viewing share: its state, its requests and its end. */
#pragma once

#include "live/relay/rewind.h"
#include "live/relay/scout.h"
#include "live/relay/stall.h"

#define VIEWED_DOMAIN_LIMIT 64
#define LIVE_TRACE_LIMIT 4096

/* Whatever the live timer is, polling follows a period within these. */
#define SHORTEST_PERIOD (8 * NS_PER_MS)
#define LONGEST_PERIOD NS_PER_S

struct viewing {
	struct viewing_link link;
	struct source_sink sink; /* all but `ended` */
	struct call_events calls;
	char *title; /* for messages */
	GPtrArray *domains, *traces;
	GPtrArray *streams; /* in the order that settles ties */
	struct merge merge;
	struct stall_watch stalls;
	struct scout scout;
	struct rewind rewind; /* the owner may set it, before anything is attached */
	struct boot_id boot;  /* whose domains it keeps: the first seen, unless the owner sets it */
	int64_t resumed_at, pumped_at;
	bool paused; /* by the owner: nothing is delivered */
	bool attached;
	bool answered; /* since the last step */
	bool merging;  /* the last step left some to do */

	bool over;     /* then these say why */
	bool has_past; /* another viewing is to take over, with its `rewind` */
	enum source_end end;
	enum metadata_status metadata_status;
	struct failure failure;
};

void viewing_ask(struct viewing *self, enum viewer_command command, uint64_t id, void *owner);

/* Only the first call counts. `what` follows the viewing's title. */
void viewing_finish(struct viewing *self, enum source_end end, const char *what,
		    const char *remedy);
void viewing_give_up_resuming(struct viewing *self, const char *why);
