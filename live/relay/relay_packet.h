/* A packet that a relay has told of, and the part of it that is at hand. */
#pragma once

#include "live/relay/viewer/protocol.h"

/* Empty when zeroed. */
struct relay_packet {
	struct viewer_index index;
	bool failed, opened;
	uint64_t start; /* the offset of `bytes` in the packet */
	const uint8_t *bytes;
	size_t length;
	GByteArray *buffer; /* it holds them; or NULL */
};

/* Adds a copy of the bytes that follow. */
void relay_packet_append(struct relay_packet *packet, const uint8_t *bytes, size_t length);
/* Adds those of a reply, and keeps its buffer if that spares the copy. */
void relay_packet_take(struct relay_packet *packet, const struct viewer_reply *reply);
/* Lets go of its first bytes. */
void relay_packet_skip(struct relay_packet *packet, size_t length);
void relay_packet_free(void *packet);

static inline uint64_t packet_fetched(const struct relay_packet *packet)
{
	return packet->start + packet->length;
}

static inline uint64_t packet_unfetched(const struct relay_packet *packet)
{
	return !packet || packet->failed
		       ? 0
		       : (packet->index.content_bits + 7) / 8 - packet_fetched(packet);
}
