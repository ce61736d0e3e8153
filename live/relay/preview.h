/*
 * Reads a distant relay's file past the index, so that a round trip brings many packets.
 *
 * An index entry may move the relay to another file or make it forget the stream, and then the
 * packets before it are out of reach. So it is safe to ask for many entries at once only if their
 * packets are here already. The relay does not tell a file's length: it refuses a read that goes
 * too far, with a line in its log. So the length is guessed from how far the stream lags.
 *
 * Wall times are monotonic, in ns, and a cycle lasts 1 ns. Both structures are ready when zeroed.
 */
#pragma once

#include "live/ctf/trace.h"
#include "live/relay/relay_packet.h"

/* How far the tracer has got, as all the streams of a session have shown it. */
struct frontier {
	int64_t lead;	    /* of its cycles over the wall time; 0 before any is seen */
	int64_t touched_at; /* when a stream last came to the end of what the relay had; or 0 */
	unsigned probes;    /* so far. Each doubles the time to the next, within a limit */
	const struct preview *prober; /* the one stream that reads on to find that end again */
};

struct preview {
	uint64_t offset;   /* in the file, where the last packet of the index ends */
	GByteArray *bytes; /* what follows it, after `taken`; may be NULL */
	size_t taken;
	bool in_file; /* the last entry was a packet, so the relay has its file open */
	bool ran_dry; /* it was not */

	int64_t end;	       /* cycles: of the last packet */
	double size, duration; /* of a packet, on a moving average */
	uint64_t probed;       /* bytes, since it became the prober */
	uint64_t refused;      /* an offset that the file did not reach; or 0 */
	int64_t refused_at;
};

void preview_clear(struct preview *self, struct frontier *frontier);

/* How many bytes to ask for at preview_offset(), at most `room`. 0 if they may not be there. */
size_t preview_guess(struct preview *self, struct frontier *frontier, int64_t now, size_t room);
void preview_take_data(struct preview *self, const struct viewer_request *request,
		       const struct viewer_reply *reply, int64_t now);

/* The packets that are next in the index and whose whole content is here, up to `limit`. */
unsigned preview_count(const struct preview *self, const struct trace *trace, unsigned limit);

/* Takes the next entry of the index, and adds what is here of its content. */
void preview_take_packet(struct preview *self, struct relay_packet *packet);
/* Learns from that packet's times, if they are sound. */
void preview_follow(struct preview *self, struct frontier *frontier,
		    const struct viewer_index *index, int64_t now);
/* The index had no packet to give. `beacon` is a sound time in cycles, or 0. */
void preview_take_nothing(struct preview *self, struct frontier *frontier, uint64_t beacon,
			  int64_t now);

/* Whether it lags only by what guessing at that distance takes. */
bool preview_is_abreast(const struct preview *self, const struct frontier *frontier, int64_t now,
			int64_t round_trip);

static inline size_t preview_length(const struct preview *self)
{
	return self->bytes ? self->bytes->len - self->taken : 0;
}

static inline uint64_t preview_offset(const struct preview *self)
{
	return self->offset + preview_length(self);
}
