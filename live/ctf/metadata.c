#include "live/ctf/metadata.h"

#include <string.h>

#define BLOCK_ENTRY_LIMIT 64

/* `key = value;` or `key := type;` */
struct entry {
	const char *key;
	const char *text;
	uint64_t number;
	const struct type *type;
};

struct block {
	struct entry entries[BLOCK_ENTRY_LIMIT];
	size_t count;
	size_t unclaimed_types;
};

void metadata_init(struct metadata *metadata)
{
	*metadata = (struct metadata){
		.strings = g_string_chunk_new(4096),
		.unparsed = g_string_new(NULL),
		.streams = g_array_new(FALSE, FALSE, sizeof(struct stream_declaration)),
		.events = g_array_new(FALSE, FALSE, sizeof(struct event_declaration)),
	};
	type_table_init(&metadata->types);
}

void metadata_clear(struct metadata *metadata)
{
	g_string_chunk_free(metadata->strings);
	g_string_free(metadata->unparsed, TRUE);
	g_array_unref(metadata->streams);
	g_array_unref(metadata->events);
	type_table_clear(&metadata->types);
}

void uuid_from_text(const char *text, uint8_t uuid[16])
{
	uint8_t bytes[16] = { 0 };
	size_t digits = 0;

	for (; text && digits < 32 && (*text == '-' || g_ascii_isxdigit(*text)); text++) {
		if (*text == '-')
			continue;
		bytes[digits / 2] =
			(uint8_t) (bytes[digits / 2] << 4 | g_ascii_xdigit_value(*text));
		digits++;
	}
	if (digits < 32)
		memset(bytes, 0, sizeof(bytes));
	memcpy(uuid, bytes, sizeof(bytes));
}

static void parse_block(struct metadata *metadata, struct lexer *lexer, struct block *block)
{
	lexer_expect(lexer, "{");
	while (lexer_in_block(lexer)) {
		struct entry entry = { .key = lexer_take_word(lexer) };

		if (lexer_accept(lexer, ":=")) {
			entry.type = type_parse(&metadata->types, lexer);
			block->unclaimed_types++;
		} else {
			lexer_expect(lexer, "=");
			entry.number = lexer->token.number;
			entry.text = lexer_take_text(lexer);
		}
		lexer_expect(lexer, ";");
		if (block->count < BLOCK_ENTRY_LIMIT)
			block->entries[block->count++] = entry;
		else
			lexer_fail(lexer, "one of its blocks has over %d entries",
				   BLOCK_ENTRY_LIMIT);
	}
}

/* A missing entry is all zeroes. */
static struct entry block_get(const struct block *block, const char *key)
{
	for (size_t i = 0; i < block->count; i++)
		if (!strcmp(block->entries[i].key, key))
			return block->entries[i];
	return (struct entry){ 0 };
}

static const struct type *claim_structure(struct block *block, const char *key)
{
	const struct type *type = block_get(block, key).type;

	if (!type || type->kind != TYPE_STRUCT)
		return NULL;
	block->unclaimed_types--;
	return type;
}

/* Each declare_*() returns why the native reader must refuse the trace, or NULL. */

static const char *declare_trace(struct metadata *metadata, struct block *block)
{
	if (metadata->has_trace)
		return "its metadata starts over";
	if (block_get(block, "major").number != 1 || block_get(block, "minor").number != 8)
		return "it is not CTF 1.8";
	if (g_strcmp0(block_get(block, "byte_order").text, "le") != 0)
		return "it is big-endian";
	metadata->has_trace = true;
	metadata->packet_header = claim_structure(block, "packet.header");
	uuid_from_text(block_get(block, "uuid").text, metadata->uuid);
	return NULL;
}

static const char *declare_environment(struct metadata *metadata, struct block *block)
{
	const char *tracer = block_get(block, "tracer_name").text;

	if (metadata->has_environment)
		return "it has several environments";
	if (g_strcmp0(tracer, "lttng-modules") != 0 && g_strcmp0(tracer, "lttng-ust") != 0)
		return "it was not written by lttng-modules or lttng-ust";
	metadata->has_environment = true;
	metadata->environment = (struct trace_environment){
		.domain = block_get(block, "domain").text,
		.tracer_name = tracer,
		.kernel_release = block_get(block, "kernel_release").text,
		.trace_creation_datetime = block_get(block, "trace_creation_datetime").text,
		.tracer_major = (int64_t) block_get(block, "tracer_major").number,
		.tracer_minor = (int64_t) block_get(block, "tracer_minor").number,
		.tracer_patchlevel = (int64_t) block_get(block, "tracer_patchlevel").number,
	};
	return NULL;
}

static const char *declare_clock(struct metadata *metadata, struct block *block)
{
	const struct entry frequency = block_get(block, "freq");
	int64_t offset;

	if (metadata->has_clock)
		return "it has several clocks";
	if (frequency.key && frequency.number != NS_PER_S)
		return "its clock does not count nanoseconds";
	if (__builtin_mul_overflow((int64_t) block_get(block, "offset_s").number, NS_PER_S,
				   &offset) ||
	    __builtin_add_overflow(offset, (int64_t) block_get(block, "offset").number, &offset) ||
	    offset <= -TIME_LIMIT || offset >= TIME_LIMIT)
		return "its clock's offset is out of range";
	metadata->has_clock = true;
	uuid_from_text(block_get(block, "uuid").text, metadata->clock_uuid);
	metadata->clock_offset = offset;
	return NULL;
}

static const char *declare_stream(struct metadata *metadata, struct block *block)
{
	const struct stream_declaration stream = {
		.id = block_get(block, "id").number,
		.packet_context = claim_structure(block, "packet.context"),
		.event_header = claim_structure(block, "event.header"),
		.event_context = claim_structure(block, "event.context"),
	};

	if (!metadata->has_trace || !metadata->has_environment || !metadata->has_clock)
		return "it declares no trace, environment or clock before its streams";
	g_array_append_val(metadata->streams, stream);
	return NULL;
}

static const char *declare_event(struct metadata *metadata, struct block *block)
{
	const struct event_declaration event = {
		.name = block_get(block, "name").text,
		.id = block_get(block, "id").number,
		.stream_id = block_get(block, "stream_id").number,
		.context = claim_structure(block, "context"),
		.fields = claim_structure(block, "fields"),
	};

	if (!event.name || !block_get(block, "id").key || !block_get(block, "stream_id").key)
		return "one of its events has no name, id or stream";
	g_array_append_val(metadata->events, event);
	return NULL;
}

static const struct {
	const char *keyword;
	const char *(*declare)(struct metadata *metadata, struct block *block);
} block_kinds[] = {
	{ "event", declare_event },	{ "stream", declare_stream }, { "trace", declare_trace },
	{ "env", declare_environment }, { "clock", declare_clock },
};

static bool parse_declaration(struct metadata *metadata, struct lexer *lexer)
{
	for (size_t i = 0; i < G_N_ELEMENTS(block_kinds); i++) {
		if (!lexer_accept(lexer, block_kinds[i].keyword))
			continue;

		struct block block = { 0 };

		parse_block(metadata, lexer, &block);
		if (!lexer_sees(lexer, ";"))
			return true;

		const char *refusal = block_kinds[i].declare(metadata, &block);

		if (refusal || block.unclaimed_types)
			lexer_fail(lexer, "%s", refusal ? refusal : "it declares an unknown scope");
		return true;
	}
	return false;
}

/* Stops at the final semicolon, and has no effect unless it gets there. */
static void parse_statement(struct metadata *metadata, struct lexer *lexer)
{
	if (lexer_accept(lexer, "typealias"))
		type_parse_alias(&metadata->types, lexer);
	else if (!parse_declaration(metadata, lexer))
		type_parse(&metadata->types, lexer);
	if (!lexer_sees(lexer, ";"))
		lexer_expect(lexer, ";");
}

enum metadata_status metadata_parse(struct metadata *metadata, struct failure *failure)
{
	GString *text = metadata->unparsed;
	const char *rest = text->str;
	struct lexer lexer;

	lexer_init(&lexer, text->str, text->len, metadata->strings);
	while (lexer.token.kind != TOKEN_END) {
		parse_statement(metadata, &lexer);
		if (!lexer.failed)
			rest = lexer.cursor;
		lexer_advance(&lexer);
	}
	if (lexer.failed && !lexer.at_end) {
		*failure = lexer.failure;
		return METADATA_UNSUPPORTED;
	}
	metadata->unparsed = g_string_new_len(rest, lexer.failed ? lexer.end - rest : 0);
	g_string_free(text, TRUE);
	return lexer.failed ? METADATA_INCOMPLETE : METADATA_OK;
}
