#include "live/ctf/packet.h"

static uint64_t load(const uint8_t *bytes, struct bit_range field)
{
	if (field.bits == 64 && field.offset % 8 == 0)
		return load_le64(bytes + field.offset / 8);
	return field.bits ? load_bits(bytes, field.offset, field.bits) : 0;
}

bool packet_time(const struct trace *trace, uint64_t cycles, int64_t *time)
{
	if (cycles >= TIME_LIMIT)
		return false;
	*time = (int64_t) cycles + trace->metadata.clock_offset;
	return *time >= 0 && *time < TIME_LIMIT;
}

bool packet_parse(const struct trace *trace, const uint8_t *bytes, size_t length,
		  struct packet *packet)
{
	if (!trace->streams->len || length * 8 < trace->metadata.packet_header->bits ||
	    memcmp(bytes, PACKET_MAGIC, PACKET_MAGIC_SIZE) != 0)
		return false;

	const struct stream_class *class =
		trace_stream_class(trace, load(bytes, trace->header[ROLE_STREAM_CLASS]));

	if (!class || length * 8 < class->header_bits)
		return false;

	const uint64_t begin = load(bytes, class->context[ROLE_BEGIN]),
		       end = load(bytes, class->context[ROLE_END]);
	const uint64_t bits = load(bytes, class->context[ROLE_PACKET_SIZE]);

	*packet = (struct packet){
		.class = class,
		.instance = load(bytes, trace->header[ROLE_STREAM_INSTANCE]),
		.cpu = class->context[ROLE_CPU].bits
			       ? (int32_t) load(bytes, class->context[ROLE_CPU])
			       : ID_UNKNOWN,
		.unfinished = begin && !end,
		.content_bits = load(bytes, class->context[ROLE_CONTENT_SIZE]),
		.size = bits / 8,
		.sequence = load(bytes, class->context[ROLE_SEQUENCE]),
		.discarded = load(bytes, class->context[ROLE_DISCARDED]),
	};
	return packet_time(trace, begin, &packet->begin) &&
	       packet_time(trace, end ? end : begin, &packet->end) &&
	       packet->begin <= packet->end && class->header_bits <= packet->content_bits &&
	       packet->content_bits <= bits && bits % 8 == 0 && packet->size <= PACKET_SIZE_LIMIT;
}

/* For a value that never decreases: the neighbours agree, and this one is beyond both. */
static bool overshoots(uint64_t previous, uint64_t value, uint64_t next)
{
	return previous <= next && next < value;
}

/* LTTng numbers a channel's streams by CPU. */
static bool has_wrong_cpu(const struct packet *packet, const struct packet *neighbour)
{
	return neighbour && (uint64_t) neighbour->cpu == neighbour->instance &&
	       packet->instance == neighbour->instance && packet->cpu != neighbour->cpu;
}

bool packet_is_outlier(const struct packet *previous, const struct packet *packet,
		       const struct packet *next)
{
	if (has_wrong_cpu(packet, previous ? previous : next))
		return true;
	if (!previous)
		return next && next->begin >= packet->begin && next->end < packet->end;
	if (packet->class != previous->class && (!next || next->class == previous->class))
		return true;
	return next && (overshoots((uint64_t) previous->end, (uint64_t) packet->end,
				   (uint64_t) next->end) ||
			overshoots(previous->sequence + 1, packet->sequence, next->sequence) ||
			(packet->class->context[ROLE_DISCARDED].bits == 64 &&
			 overshoots(previous->discarded, packet->discarded, next->discarded)));
}
