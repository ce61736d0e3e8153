#include "live/ctf/json/parser.h"

#include "live/ctf/json/classes.h"
#include "live/ctf/json/splitter.h"

#include <string.h>

struct ctf2 {
	struct splitter splitter;
	GHashTable *aliases;
	bool has_preamble;
};

struct ctf2 *ctf2_new(void)
{
	struct ctf2 *ctf2 = g_new0(struct ctf2, 1);

	ctf2->splitter.fragment = g_string_new(NULL);
	ctf2->aliases = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	return ctf2;
}

void ctf2_free(struct ctf2 *ctf2)
{
	g_string_free(ctf2->splitter.fragment, TRUE);
	g_hash_table_unref(ctf2->aliases);
	g_free(ctf2);
}

static void declare_preamble(struct class_parser *parser, json_t *fragment)
{
	const json_t *uuid = json_object_get(fragment, "uuid");

	for (size_t i = 0; i < sizeof(parser->metadata->uuid); i++)
		parser->metadata->uuid[i] = (uint8_t) json_integer_value(json_array_get(uuid, i));
	if (json_integer_value(json_object_get(fragment, "version")) != 2)
		classes_refuse(parser, "it is neither CTF 1.8 nor CTF 2");
	/* An extension may change the meaning of anything. */
	if (json_object_size(json_object_get(fragment, "extensions")))
		classes_refuse(parser, "it uses an extension of CTF 2");
}

static void declare_trace(struct class_parser *parser, json_t *fragment)
{
	struct metadata *metadata = parser->metadata;
	const char *key;
	json_t *value;

	json_object_foreach (json_object_get(fragment, "environment"), key, value)
		metadata_set_entry(metadata, key, json_string_value(value),
				   json_integer_value(value));
	classes_refuse(parser, metadata_end_environment(metadata));
	metadata->has_trace = true;
	if (!metadata->outline)
		metadata->packet_header = classes_parse_scope(
			parser, fragment, "packet-header-field-class", "packet-header");
}

static void declare_clock(struct class_parser *parser, json_t *fragment)
{
	json_int_t frequency, seconds = 0, cycles = 0;
	const char *uid = NULL;

	if (!classes_unpack(parser, fragment, "{sI s?s s?{s?I s?I}}", "frequency", &frequency,
			    "uid", &uid, "offset-from-origin", "seconds", &seconds, "cycles",
			    &cycles))
		return;

	const struct clock_declaration clock = { (uint64_t) frequency, seconds, cycles };

	classes_refuse(parser, metadata_set_clock(parser->metadata, clock, uid));
}

static void declare_stream(struct class_parser *parser, json_t *fragment)
{
	struct stream_declaration stream;
	json_int_t id = 0;

	classes_unpack(parser, fragment, "{s?I}", "id", &id);
	stream.id = (uint64_t) id;
	stream.packet_context = classes_parse_scope(parser, fragment, "packet-context-field-class",
						    "packet-context");
	stream.event_header = classes_parse_scope(
		parser, fragment, "event-record-header-field-class", "event-record-header");
	stream.event_context =
		classes_parse_scope(parser, fragment, "event-record-common-context-field-class",
				    "event-record-common-context");
	classes_refuse(parser, metadata_add_stream(parser->metadata, &stream));
}

static void declare_event(struct class_parser *parser, json_t *fragment)
{
	json_int_t id = 0, stream_id = 0;
	const char *name = "";

	classes_unpack(parser, fragment, "{s?s s?I s?I}", "name", &name, "id", &id,
		       "data-stream-class-id", &stream_id);

	struct event_declaration event = {
		.name = g_string_chunk_insert_const(parser->metadata->strings, name),
		.id = (uint64_t) id,
		.stream_id = (uint64_t) stream_id,
	};

	event.context = classes_parse_scope(parser, fragment, "specific-context-field-class",
					    "event-record-specific-context");
	event.fields = classes_parse_scope(parser, fragment, "payload-field-class",
					   "event-record-payload");
	g_array_append_val(parser->metadata->events, event);
}

static const struct {
	const char *type;
	void (*declare)(struct class_parser *parser, json_t *fragment);
	bool in_outline;
} fragment_kinds[] = {
	{ "event-record-class", declare_event, false },
	{ "data-stream-class", declare_stream, false },
	{ "field-class-alias", classes_parse_alias, false },
	{ "preamble", declare_preamble, true },
	{ "trace-class", declare_trace, true },
	{ "clock-class", declare_clock, true },
};

static void declare(struct ctf2 *ctf2, struct class_parser *parser, json_t *fragment)
{
	const char *type;

	if (!classes_unpack(parser, fragment, "{ss}", "type", &type))
		return;
	if (ctf2->has_preamble == !strcmp(type, "preamble"))
		classes_refuse(parser, ctf2->has_preamble ? "its metadata starts over"
							  : "its metadata has no preamble");
	ctf2->has_preamble = true;
	for (size_t i = 0; i < G_N_ELEMENTS(fragment_kinds); i++) {
		if (strcmp(type, fragment_kinds[i].type) != 0)
			continue;
		if (fragment_kinds[i].in_outline || !parser->metadata->outline)
			fragment_kinds[i].declare(parser, fragment);
		return;
	}
	classes_refuse(parser, "one of its fragments is of an unknown type");
}

enum metadata_status ctf2_parse(struct ctf2 *ctf2, GString *text, struct metadata *metadata,
				struct failure *failure)
{
	const char *cursor = text->str, *end = text->str + text->len;
	enum metadata_status status;
	json_t *fragment;

	while ((status = splitter_next(&ctf2->splitter, &cursor, end, &fragment, failure)) ==
		       METADATA_OK &&
	       fragment) {
		struct class_parser parser = { .metadata = metadata, .aliases = ctf2->aliases };

		declare(ctf2, &parser, fragment);
		json_decref(fragment);
		if (metadata_is_outlined(metadata))
			break;
		if (parser.refused && !metadata->outline) {
			*failure = parser.failure;
			return METADATA_UNSUPPORTED;
		}
	}
	g_string_truncate(text, 0);
	return status;
}
