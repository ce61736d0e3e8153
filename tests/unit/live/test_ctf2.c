#include "live/ctf/decoder.h"
#include "live/ctf/json/splitter.h"
#include "live/relay/viewer/protocol.h"
#include "tests/unit/live/synthetic.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* clang-format off */
/* JSON is written here with ' for ", and with ~ for the separator. */
#define INTEGER(sign, bits, more)     \
	"{'type':'fixed-length-" sign \
	"-integer','byte-order':'little-endian','length':" #bits more "}"
#define UNSIGNED(bits, more) INTEGER("unsigned", bits, more)
#define ROLE(bits, role) UNSIGNED(bits, ",'roles':['" role "']")
#define FIELD(name, class) "{'name':'" name "','field-class':" class "}"
#define NEXT(name, class) "," FIELD(name, class)
#define STRUCTURE(members) "{'type':'structure','member-classes':[" members "]}"
#define OPTION(ranges, class) "{'selector-field-ranges':[" ranges "],'field-class':" class "}"
#define VARIANT(tag, options) \
	"{'type':'variant','selector-field-location':{'path':['" tag "']},'options':[" options "]}"
#define DYNAMIC(kind, location, more) \
	"{'type':'dynamic-length-" kind "','length-field-location':{" location "}" more "}"
#define BLOB(location) DYNAMIC("blob", location, "")
#define IN_PAYLOAD "'origin':'event-record-payload',"
#define ALIAS(name, class) "~{'type':'field-class-alias','name':'" name "','field-class':" class "}"
#define COUNT FIELD("n", "'u8'")
/* Declares an exit event with id 0, whose tid comes after these fields. */
#define AFTER(fields)                                                                     \
	"~{'type':'event-record-class','name':'sched_process_exit','payload-field-class'" \
	":" STRUCTURE(fields NEXT("tid", UNSIGNED(32, ",'alignment':8"))) "}"
#define BYTES(literal) literal, sizeof(literal) - 1

/* The layout of synthetic_packet(). */
static const char opening[] =
	"~{'type':'preamble','version':2}\n"
	ALIAS("u8", UNSIGNED(8, ",'alignment':8"))
	ALIAS("id", ROLE(32, "event-record-class-id"))
	"~{'type':'trace-class','environment':{'domain':'kernel','tracer_name':'lttng-modules',"
	"'tracer_major':2,'tracer_minor':16,'hostname':'}\\'{\\\\','trace_name':'caf\xe9'},"
	"'packet-header-field-class':" STRUCTURE(
		FIELD("a", ROLE(32, "packet-magic-number"))
		NEXT("b", ROLE(32, "data-stream-class-id"))) "}"
	"~{'type':'clock-class','id':'c','frequency':1000000000,"
	"'offset-from-origin':{'seconds':1700000000}}"
	"~{'type':'data-stream-class','packet-context-field-class':" STRUCTURE(
		FIELD("a", ROLE(64, "default-clock-timestamp"))
		NEXT("b", ROLE(64, "packet-end-default-clock-timestamp"))
		NEXT("c", ROLE(64, "packet-content-length"))
		NEXT("d", ROLE(64, "packet-total-length"))
		NEXT("e", ROLE(64, "packet-sequence-number"))
		NEXT("f", ROLE(32, "discarded-event-record-counter-snapshot"))
		NEXT("cpu_id", UNSIGNED(32, "")))
	",'event-record-header-field-class':" STRUCTURE(
		FIELD("a", ROLE(5, "event-record-class-id"))
		NEXT("b", VARIANT("a",
			OPTION("[0,30]", STRUCTURE(FIELD("c", ROLE(27, "default-clock-timestamp")))) ","
			OPTION("[31,31]", STRUCTURE(
				FIELD("c", "'id'")
				NEXT("d", ROLE(64, "default-clock-timestamp"))))))) "}";
/* clang-format on */

static const struct call_events no_calls;

static char *metadata_with(const char *more)
{
	return g_strdelimit(g_strdelimit(g_strconcat(opening, more, NULL), "'", '"'), "~",
			    CTF_2_SEPARATOR);
}

static void assert_gives(const char *more, enum metadata_status status, const char *words)
{
	g_autofree char *text = metadata_with(more);
	struct trace *trace = trace_new(&no_calls);
	struct failure failure = { "" };

	if (trace_add_metadata(trace, (const uint8_t *) text, strlen(text), &failure) != status ||
	    !strstr(failure.message, words))
		fail_msg("'%s' from %.300s", failure.message, more);
	trace_free(trace);
}

static void assert_skips(const char *declaration, const char *bytes, size_t size)
{
	g_autofree char *metadata = metadata_with(declaration);
	g_autoptr(GByteArray) data = synthetic_packet(3, 0, 10, 20);
	g_autoptr(GString) text = g_string_new(NULL);
	struct trace *trace = trace_new(&no_calls);
	struct event events[2];
	struct run run = { .events = events, .capacity = 2, .text = text };
	char payload[32] = { 0 };
	struct failure failure;
	struct decoder decoder;
	struct packet packet;

	memcpy(payload, bytes, size);
	payload[size] = 42;
	synthetic_add_event(data, 0, 15, payload, size + 4);
	if (trace_add_metadata(trace, (const uint8_t *) metadata, strlen(metadata), &failure))
		fail_msg("'%s' from %s", failure.message, declaration);
	assert_true(packet_parse(trace, data->data, data->len, &packet));
	decoder_start(&decoder, trace, &packet);
	assert_int_equal(decoder_run(&decoder, &(struct window){ data->data, 0, data->len }, &run),
			 DECODE_PACKET_END);
	assert_int_equal(events->task.tid, 42);
	assert_int_equal(events->cpu, 3);
	assert_int_equal(events->time, SYNTHETIC_EPOCH + 15);
	trace_free(trace);
}

/* clang-format off */
static void skips_every_kind_of_field(void **state)
{
	(void) state;
	assert_skips(AFTER(FIELD("_tid", "'u8'")), BYTES("a"));
	assert_skips(AFTER(FIELD("s", "{'type':'null-terminated-string'}")), BYTES("text\0"));
	assert_skips(AFTER(FIELD("s", "{'type':'static-length-string','length':3}")), BYTES("a\0b"));
	assert_skips(AFTER(FIELD("s", "{'type':'static-length-array','length':2,"
				      "'element-field-class':" UNSIGNED(12, "") "}")), BYTES("abc"));
	assert_skips(AFTER(FIELD("f", "{'type':'fixed-length-floating-point-number','length':32,"
				      "'byte-order':'big-endian'}")), BYTES("abcd"));
	assert_skips(AFTER(COUNT NEXT("s", DYNAMIC("string", "'path':['n']", ""))), BYTES("\2ab"));
	/* The payload begins at byte 60. The array is aligned, and its elements are not. */
	assert_skips(AFTER(COUNT NEXT("s", DYNAMIC("array", "'path':['n']",
				",'minimum-alignment':32,'element-field-class':'u8'"))),
		     BYTES("\3...xyz"));
	assert_skips(AFTER(COUNT NEXT("s", STRUCTURE(
				FIELD("m", "'u8'")
				NEXT("a", BLOB("'path':[null,'n']"))
				NEXT("b", BLOB(IN_PAYLOAD "'path':['s','m']"))
				NEXT("c", BLOB(IN_PAYLOAD "'path':['n']"))))), BYTES("\1\2wxxy"));
	assert_skips(AFTER(FIELD("t", INTEGER("signed", 8, "")) NEXT("v", VARIANT("t",
				OPTION("[0,9]", "'u8'") ","
				OPTION("[20,29],[-5,-1]", UNSIGNED(16, ""))))), BYTES("\xfezz"));
	assert_skips(AFTER(FIELD("t", UNSIGNED(64, "")) NEXT("v", VARIANT("t",
				OPTION("[0,9223372036854775807]", "'u8'") ","
				OPTION("[9223372036854775808,18446744073709551615]", UNSIGNED(16, ""))))),
		     BYTES("\0\0\0\0\0\0\0\xffzz"));
}

static void refuses_what_it_cannot_represent(void **state)
{
	static const char *const cases[][2] = {
		{ "~{'type':'preamble','version':2}", "starts over" },
		{ "~{'type':'clock-class','frequency':1}", "several clocks" },
		{ "~{'type':'novelty'}", "unknown type" },
		{ "~{'type':'event-record-class','id':'0'}", "unusual property" },
		{ "~{'type':'event-record-class','payload-field-class':'u8'}", "not a structure" },
		{ AFTER(COUNT) AFTER(COUNT), "repeated" },
		{ AFTER(FIELD("a", "'u9'")), "(u9)" },
		{ AFTER(FIELD("a", "{'type':'optional'}")), "(optional)" },
		{ AFTER(FIELD("a", "{'type':'variable-length-signed-integer'}")), "variable-length" },
		{ AFTER(FIELD("a", "{'type':'null-terminated-string','encoding':'utf-16le'}")), "UTF-8" },
		{ AFTER(FIELD("a", UNSIGNED(65, ""))), "64 bits" },
		{ AFTER(FIELD("a", UNSIGNED(8, ",'alignment':3"))), "alignment" },
		{ AFTER(FIELD("a", UNSIGNED(8, ",'bit-order':'last-to-first'"))), "reversed" },
		{ AFTER(FIELD("a", ROLE(8, "novelty"))), "unknown role" },
		{ AFTER(FIELD("a", "{'type':'static-length-blob','length':-1}")), "too long" },
		{ AFTER(COUNT NEXT("v", VARIANT("n", OPTION("[0,1]", "'id'")))), "has a role" },
		{ AFTER(FIELD("a", BLOB("'path':['tid']"))), "nearby" },
		{ AFTER(COUNT NEXT("a", BLOB("'path':[]"))), "nearby" },
		{ AFTER(COUNT NEXT("a", BLOB("'path':[null,'n']"))), "nearby" },
		{ AFTER(COUNT NEXT("a", BLOB("'path':['a','n']"))), "nearby" },
		{ AFTER(COUNT NEXT("a", BLOB("'origin':'packet-context','path':['n']"))), "nearby" },
		/* By name alone, these would be taken for the wrong field. */
		{ AFTER(COUNT NEXT("s", STRUCTURE(COUNT NEXT("a", BLOB(IN_PAYLOAD "'path':['n']"))))),
		  "nearby" },
		{ AFTER(COUNT NEXT("s", STRUCTURE(COUNT)) NEXT("a", BLOB("'path':['s','n']"))), "nearby" },
	};

	(void) state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_gives(cases[i][0], METADATA_UNSUPPORTED, cases[i][1]);
}
/* clang-format on */

static void finds_damage(void **state)
{
	(void) state;
	assert_gives("~{'type':}", METADATA_DAMAGED, "not JSON");
	assert_gives("~{'type':'a'~{}", METADATA_DAMAGED, "its start or its end");
	assert_gives("~[]~{}", METADATA_DAMAGED, "its start or its end");
	assert_gives("{}", METADATA_DAMAGED, "its start or its end");
	assert_gives("~{'type':'}", METADATA_INCOMPLETE, "");
}

static void limits_size_depth_and_expansion(void **state)
{
	g_autoptr(GString) large = g_string_new("~{");
	g_autoptr(GString) deep = g_string_new(AFTER(FIELD("a", "@")));
	g_autoptr(GString) wide = g_string_new(ALIAS("s0", "{'type':'null-terminated-string'}"));

	(void) state;
	g_string_append_printf(large, "%*s", (int) FRAGMENT_SIZE_LIMIT, "");
	assert_gives(large->str, METADATA_UNSUPPORTED, "4 MiB");
	for (int i = 0; i < 100; i++)
		g_string_replace(deep, "@", STRUCTURE(FIELD("a", "@")), 1);
	g_string_replace(deep, "@", "'u8'", 1);
	assert_gives(deep->str, METADATA_UNSUPPORTED, "too deep");
	for (int i = 0; i < 28; i++)
		g_string_append_printf(
			wide, ALIAS("s%d", STRUCTURE(FIELD("a", "'s%d'") NEXT("b", "'s%d'"))),
			i + 1, i, i);
	assert_gives(wide->str, METADATA_OK, "");
	g_string_append(wide, AFTER(FIELD("a", "'s28'")));
	assert_gives(wide->str, METADATA_UNSUPPORTED, "too many fields");
}

static void metadata_may_be_cut_anywhere(void **state)
{
	g_autofree char *text = metadata_with(AFTER(COUNT));
	struct trace *trace = trace_new(&no_calls);
	struct failure failure;

	(void) state;
	for (const char *at = text; *at; at++) {
		const enum metadata_status status =
			trace_add_metadata(trace, (const uint8_t *) at, 1, &failure);
		const bool whole =
			trace->metadata.has_trace && (!at[1] || at[1] == CTF_2_SEPARATOR);

		assert_int_equal(status, whole ? METADATA_OK : METADATA_INCOMPLETE);
		assert_int_equal(trace->info.event_kinds, at[1] ? 0 : EVENT_BIT(EVENT_EXIT));
	}
	assert_string_equal(trace->metadata.host, "}\"{\\");
	/* The speed of CTF 1.8 comes from these. */
	assert_int_equal(trace_stream_class(trace, 0)->flat_header.id_count, 31);
	assert_int_equal(
		g_array_index(trace_stream_class(trace, 0)->strides, struct flat_stride, 0).size,
		5);
	trace_free(trace);
}

static void a_list_has_names_of_any_length(void **state)
{
	const struct viewer_request request = { VIEWER_LIST, .minor = 16 };
	uint8_t bytes[4 + 32 + 100 + 1 + 32] = {
		[3] = 2, [11] = 7, [27] = 100, [31] = 1, [35] = 1, [136] = 's', [144] = 8,
	};
	struct relay_session sessions[2];
	struct viewer_reply reply;

	(void) state;
	memset(bytes + 36, 'h', 100);
	for (size_t length = 0; length < sizeof(bytes); length++)
		assert_int_in_range(viewer_parse(&request, bytes, length, &reply), length + 1,
				    sizeof(bytes));
	assert_int_equal(viewer_parse(&request, bytes, sizeof(bytes), &reply), sizeof(bytes));
	viewer_sessions(&reply, sessions);
	assert_int_equal(strlen(sessions[0].host), HOST_NAME_SIZE - 1);
	assert_string_equal(sessions[0].name, "s");
	assert_true(sessions[0].id == 7 && sessions[0].is_ctf_2);
	assert_true(sessions[1].id == 8 && !sessions[1].is_ctf_2 && !*sessions[1].name);
	bytes[24] = 1;
	assert_int_equal(viewer_parse(&request, bytes, sizeof(bytes), &reply), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(skips_every_kind_of_field),
		cmocka_unit_test(refuses_what_it_cannot_represent),
		cmocka_unit_test(finds_damage),
		cmocka_unit_test(limits_size_depth_and_expansion),
		cmocka_unit_test(metadata_may_be_cut_anywhere),
		cmocka_unit_test(a_list_has_names_of_any_length),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
