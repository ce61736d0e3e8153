/* One session on a relay, and the sending of shipments into it. Every call here may block. */
#pragma once

#include "live/publish/spool.h"
#include "live/relay/feed.h"

/* The relay's index has 72 bytes for each packet. Padding keeps that to a seventh of the ring. */
#define SMALLEST_PACKET 512
#define RING_FILE_COUNT 4

struct uplink_options {
	struct relay_address control;
	uint16_t data_port;
	struct feed_session session;
	char folder[32]; /* of the trace, within the session's */
	uint64_t file_size;
	struct boot_id boot;
	int64_t clock_offset;
};

struct uplink;

/* Makes the session, as a new trace. `stop_fd` is as for feed_connect(). NULL on failure. */
struct uplink *uplink_open(const struct uplink_options *options, const struct schema *schema,
			   int stop_fd, struct failure *failure);

/* The number that the relay lists the session under. */
uint64_t uplink_id(const struct uplink *uplink);

/* After a failure, it is only fit to be dropped. */
bool uplink_send(struct uplink *uplink, const struct shipment *shipment, struct failure *failure);

/* Ends the session in order, and frees. */
void uplink_close(struct uplink *uplink);
/* Hangs up and frees, which never blocks. Accepts NULL. */
void uplink_drop(struct uplink *uplink);
