#include "tests/unit/live/synthetic.h"

enum {
	CONTENT_AT = 24,
	SIZE_AT = 32,
	DISCARDED_AT = 48,
	EXTENDED = 31
};

GString *synthetic_metadata(const char *more)
{
	GString *text = g_string_new("/* CTF 1.8 */\n");

	for (int bits = 8; bits <= 64; bits *= 2)
		g_string_append_printf(text, "typealias integer { size = %d; } := u%d;\n", bits,
				       bits);
	g_string_append(
		text,
		"typealias integer { size = 8; signed = true; encoding = UTF8; } := char;\n"
		"trace { major = 1; minor = 8; byte_order = le;\n"
		"  packet.header := struct { u32 magic; u32 stream_id; }; };\n"
		"env { domain = \"kernel\"; tracer_name = \"lttng-modules\"; tracer_major = 2;\n"
		"  tracer_minor = 13; trace_creation_datetime = \"now\"; };\n"
		"clock { name = \"c\"; freq = 1000000000; offset_s = 1700000000; };\n"
		"typealias integer { size = 64; map = clock.c.value; } := long time;\n"
		"stream { id = 0;\n"
		"  packet.context := struct { long time timestamp_begin; long time timestamp_end;\n"
		"    u64 content_size; u64 packet_size; u64 packet_seq_num;\n"
		"    u32 events_discarded; u32 cpu_id; };\n"
		"  event.header := struct {\n"
		"    enum : integer { size = 5; } { compact = 0 ... 30, extended } id;\n"
		"    variant <id> {\n"
		"      struct { integer { size = 27; map = clock.c.value; } timestamp; } compact;\n"
		"      struct { u32 id; long time timestamp; } extended;\n"
		"    } v; } align(8); };\n");
	return g_string_append(text, more);
}

static void put(GByteArray *packet, size_t offset, uint64_t value, size_t size)
{
	g_byte_array_set_size(packet, MAX(packet->len, (guint) (offset + size)));
	for (size_t i = 0; i < size; i++)
		packet->data[offset + i] = (uint8_t) (value >> 8 * i);
}

static void update_sizes(GByteArray *packet)
{
	put(packet, CONTENT_AT, (uint64_t) packet->len * 8, 8);
	put(packet, SIZE_AT, (uint64_t) packet->len * 8, 8);
}

GByteArray *synthetic_packet(uint32_t cpu, uint64_t sequence, uint64_t begin, uint64_t end)
{
	const uint64_t words[] = { 0xc1fc1fc1, begin, end, 0, 0, sequence, (uint64_t) cpu << 32 };
	GByteArray *packet = g_byte_array_new();

	for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
		put(packet, packet->len, words[i], 8);
	update_sizes(packet);
	return packet;
}

void synthetic_add_event(GByteArray *packet, uint32_t id, uint64_t time, const void *payload,
			 size_t size)
{
	if (id < EXTENDED) {
		put(packet, packet->len, time << 5 | id, 4);
	} else {
		put(packet, packet->len, (uint64_t) id << 8 | EXTENDED, 5);
		put(packet, packet->len, time, 8);
	}
	g_byte_array_append(packet, payload, (guint) size);
	update_sizes(packet);
}

void synthetic_set_discarded(GByteArray *packet, uint32_t count)
{
	put(packet, DISCARDED_AT, count, 4);
}
