#include "live/ctf/decoder.h"
#include "tests/unit/live/synthetic.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* Declares an exit event with id 0, whose tid comes after these fields. */
#define AFTER(fields)                                               \
	"event { name = sched_process_exit; id = 0; stream_id = 0;" \
	" fields := struct { " fields " u32 _tid; }; };"
#define BYTES(literal) literal, sizeof(literal) - 1

static const struct call_events no_calls;

static enum metadata_status add_text(struct trace *trace, const char *text, size_t length)
{
	struct failure failure;

	return trace_add_metadata(trace, (const uint8_t *) text, length, &failure);
}

static enum metadata_status status_of(const char *more)
{
	g_autoptr(GString) text = synthetic_metadata(more);
	struct trace *trace = trace_new(&no_calls);
	const enum metadata_status status = add_text(trace, text->str, text->len);

	trace_free(trace);
	return status;
}

/* Decodes through a window that grows by `step` bytes whenever it is short. */
static enum decode_status decode(const char *declarations, const GByteArray *bytes, size_t step,
				 struct event events[8])
{
	g_autoptr(GString) metadata = synthetic_metadata(declarations);
	g_autoptr(GString) text = g_string_new(NULL);
	struct trace *trace = trace_new(&no_calls);
	struct run run = { .events = events, .capacity = 8, .text = text };
	enum decode_status status = DECODE_SHORT;
	struct decoder decoder;
	struct packet packet;

	assert_int_equal(add_text(trace, metadata->str, metadata->len), METADATA_OK);
	assert_true(packet_parse(trace, bytes->data, bytes->len, &packet));
	decoder_start(&decoder, trace, &packet);
	for (size_t end = decoder_offset(&decoder); status == DECODE_SHORT;) {
		const uint64_t offset = decoder_offset(&decoder);

		assert_true(end < bytes->len);
		end = MIN(end + step, bytes->len);

		g_autofree uint8_t *copy = g_memdup2(bytes->data + offset, end - offset);

		status =
			decoder_run(&decoder, &(struct window){ copy, offset, end - offset }, &run);
	}
	trace_free(trace);
	return status;
}

static void skips_every_kind_of_field(void **state)
{
	/* The payload begins at byte 60 of the packet. */
	static const struct {
		const char *declaration, *payload;
		size_t size;
	} cases[] = {
		{ AFTER(""), BYTES("") },
		{ AFTER("string _s; u8 _pair[2][2];"), BYTES("text\0abcd") },
		{ AFTER("u8 _n; u16 _list[_n];"), BYTES("\2aabb") },
		{ AFTER("u8 _n; string _list[_n];"), BYTES("\2a\0bcd\0") },
		{ AFTER("integer { size = 16; byte_order = be; } _n; u8 _list[_n];"),
		  BYTES("\0\1a") },
		{ AFTER("u8 _n; integer { size = 1; } _bits[_n];"), BYTES("\11ab") },
		{ AFTER("integer { size = 3; } _a; integer { size = 6; } _b;"), BYTES("ab") },
		{ AFTER("floating_point { exp_dig = 8; mant_dig = 24; } _f;"), BYTES("abcd") },
		{ AFTER("u8 _a; integer { size = 8; align = 64; } _b;"), BYTES("....a.......b") },
		{ AFTER("u8 _n; integer { size = 32; align = 32; } _none[_n];"), BYTES("\0...") },
		{ AFTER("u8 _n; struct { u8 _m; u8 _row[_m]; u8 _more[_n]; } _rows[2];"),
		  BYTES("\1\2aab\0b") },
		{ AFTER("enum : char { \"_a\" = -5 ... 5, _b } _tag;"
			"variant <_tag> { u16 _a; string _b; } _value;"),
		  BYTES("\xfezz") },
	};

	(void) state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GByteArray) packet = synthetic_packet(3, 0, 10, 20);
		struct event events[8];
		char payload[32] = { 0 };

		memcpy(payload, cases[i].payload, cases[i].size);
		payload[cases[i].size] = 42;
		synthetic_add_event(packet, 0, 15, payload, cases[i].size + 4);
		for (size_t step = 1; step < 200; step *= 5) {
			memset(events, 0, sizeof(events));
			assert_int_equal(decode(cases[i].declaration, packet, step, events),
					 DECODE_PACKET_END);
			assert_int_equal(events[0].task.tid, 42);
			assert_int_equal(events[0].cpu, 3);
			assert_int_equal(events[0].time, SYNTHETIC_EPOCH + 15);
		}
	}
}

static void short_timestamps_wrap(void **state)
{
	static const uint64_t times[] = { (1 << 27) - 1, 1 << 27, (2 << 27) - 1, UINT64_C(5) << 32,
					  (UINT64_C(5) << 32) + 7 };
	g_autoptr(GByteArray) packet = synthetic_packet(0, 0, 100, UINT64_C(6) << 32);
	struct event events[8];

	(void) state;
	for (size_t i = 0; i < G_N_ELEMENTS(times); i++)
		synthetic_add_event(packet, i == 3 ? 1000 : 0, times[i], "\1\0\0", 4);
	assert_int_equal(decode(SYNTHETIC_EXIT_EVENT
				"event { name = sched_process_free; id = 1000; stream_id = 0;"
				" fields := struct { u32 _tid; }; };",
				packet, 1000, events),
			 DECODE_PACKET_END);
	for (size_t i = 0; i < G_N_ELEMENTS(times); i++)
		assert_int_equal(events[i].time - SYNTHETIC_EPOCH, times[i]);
	assert_int_equal(events[3].kind, EVENT_FREE);
}

static void finds_damage_in_events(void **state)
{
	static const struct {
		const char *declaration;
		uint32_t id;
		uint64_t time;
		const char *payload;
		size_t size;
	} cases[] = {
		{ AFTER(""), 7, 15, BYTES("1234") },
		{ AFTER(""), 0, 21, BYTES("1234") },
		{ AFTER(""), 0, 9, BYTES("1234") },
		{ AFTER(""), 0, 15, BYTES("123") },
		{ AFTER("string _s;"), 0, 15, BYTES("unending") },
		{ AFTER("u64 _n; u64 _list[_n];"), 0, 15, BYTES("\0\0\0\0\0\0\0\x20tid.") },
		{ AFTER("enum : u8 { a } t; variant <t> { u8 a; } v;"), 0, 15, BYTES("\1.tid.") },
	};
	struct event events[8];

	(void) state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(GByteArray) packet = synthetic_packet(0, 0, 10, 20);

		synthetic_add_event(packet, cases[i].id, cases[i].time, cases[i].payload,
				    cases[i].size);
		assert_int_equal(decode(cases[i].declaration, packet, 1000, events),
				 DECODE_DAMAGED);
	}
}

static void metadata_may_be_cut_anywhere(void **state)
{
	g_autoptr(GString) text = synthetic_metadata("// a note\n" SYNTHETIC_EXIT_EVENT);
	struct trace *trace = trace_new(&no_calls);

	(void) state;
	for (size_t i = 0; i < text->len; i++) {
		const enum metadata_status status = add_text(trace, text->str + i, 1);

		assert_uint_in_range(status, METADATA_OK, METADATA_INCOMPLETE);
		if (i == text->len - 3)
			assert_int_equal(status, METADATA_INCOMPLETE);
		assert_int_equal(trace->info.event_kinds,
				 i < text->len - 2 ? 0 : EVENT_BIT(EVENT_EXIT));
	}
	trace_free(trace);
}

static void refuses_what_it_does_not_understand(void **state)
{
	static const char *const cases[] = {
		"typedef u8 byte;",
		"clock { name = second; };",
		"stream { id = 0; };",
		SYNTHETIC_EXIT_EVENT SYNTHETIC_EXIT_EVENT,
		"event { name = e; id = 99999999; stream_id = 0; };",
		"event { name = e; id = 0; stream_id = 0; other := struct { }; };",
		AFTER("u8 _list[stream.event.context.n];"),
		AFTER("u8 _list[_later]; u8 _later;"),
		AFTER("u8 _tag; variant <_tag> { u8 a; } _value;"),
		AFTER("long time _when;"),
		AFTER("integer { size = 65; } _wide;"),
		AFTER("integer { size = 8; align = 3; } _odd;"),
		AFTER("u64 _huge[4000000000][4000000000];"),
	};

	(void) state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_int_equal(status_of(cases[i]), METADATA_UNSUPPORTED);
}

static void limits_depth_and_expansion(void **state)
{
	g_autoptr(GString) deep = g_string_new(NULL);
	g_autoptr(GString) wide = g_string_new("struct s0 { string a; };");

	(void) state;
	for (int i = 0; i < 100000; i++)
		g_string_append(deep, "struct { ");
	assert_int_equal(status_of(deep->str), METADATA_UNSUPPORTED);
	for (int i = 0; i < 28; i++)
		g_string_append_printf(wide, "struct s%d { struct s%d a; struct s%d b; };", i + 1,
				       i, i);
	assert_int_equal(status_of(wide->str), METADATA_OK);
	assert_int_equal(status_of(g_string_append(wide, AFTER("struct s28 _all;"))->str),
			 METADATA_UNSUPPORTED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(skips_every_kind_of_field),
		cmocka_unit_test(short_timestamps_wrap),
		cmocka_unit_test(finds_damage_in_events),
		cmocka_unit_test(metadata_may_be_cut_anywhere),
		cmocka_unit_test(refuses_what_it_does_not_understand),
		cmocka_unit_test(limits_depth_and_expansion),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
