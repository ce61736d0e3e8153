#include "live/ctf/tsdl/parser.h"

#include "live/ctf/tsdl/types.h"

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

/* Stops at the semicolon that ends it. */
static void skip_statement(struct lexer *lexer)
{
	for (int depth = 0; lexer->token.kind != TOKEN_END && (depth || !lexer_sees(lexer, ";"));
	     lexer_advance(lexer))
		depth += lexer_sees(lexer, "{") - lexer_sees(lexer, "}");
}

static void parse_block(struct type_parser *parser, struct block *block)
{
	struct lexer *lexer = parser->lexer;
	const bool outline = parser->metadata->outline;

	lexer_expect(lexer, "{");
	while (lexer_in_block(lexer)) {
		struct entry entry = { .key = lexer_take_word(lexer) };

		if (outline && !lexer_sees(lexer, "=")) {
			skip_statement(lexer);
		} else if (lexer_accept(lexer, ":=")) {
			entry.type = tsdl_parse_type(parser);
			block->unclaimed_types++;
		} else {
			lexer_expect(lexer, "=");
			entry.number = lexer->token.number;
			entry.text = lexer_take_text(lexer);
		}
		lexer_expect(lexer, ";");
		if (block->count < BLOCK_ENTRY_LIMIT)
			block->entries[block->count++] = entry;
		else if (!outline)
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
	metadata->has_trace = true;
	metadata->packet_header = claim_structure(block, "packet.header");
	uuid_from_text(block_get(block, "uuid").text, metadata->uuid);
	if (block_get(block, "major").number != 1 || block_get(block, "minor").number != 8)
		return "it is not CTF 1.8";
	if (g_strcmp0(block_get(block, "byte_order").text, "le") != 0)
		return "it is big-endian";
	return NULL;
}

static const char *declare_environment(struct metadata *metadata, struct block *block)
{
	for (const struct entry *at = block->entries; at < block->entries + block->count; at++)
		metadata_set_entry(metadata, at->key, at->text, (int64_t) at->number);
	return metadata_end_environment(metadata);
}

static const char *declare_clock(struct metadata *metadata, struct block *block)
{
	const struct entry frequency = block_get(block, "freq");
	const struct clock_declaration clock = { frequency.key ? frequency.number : NS_PER_S,
						 (int64_t) block_get(block, "offset_s").number,
						 (int64_t) block_get(block, "offset").number };

	return metadata_set_clock(metadata, clock, block_get(block, "uuid").text);
}

static const char *declare_stream(struct metadata *metadata, struct block *block)
{
	const struct stream_declaration stream = {
		.id = block_get(block, "id").number,
		.packet_context = claim_structure(block, "packet.context"),
		.event_header = claim_structure(block, "event.header"),
		.event_context = claim_structure(block, "event.context"),
	};

	return metadata_add_stream(metadata, &stream);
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

static bool parse_declaration(struct metadata *metadata, struct type_parser *parser)
{
	for (size_t i = 0; i < G_N_ELEMENTS(block_kinds); i++) {
		if (!lexer_accept(parser->lexer, block_kinds[i].keyword))
			continue;

		struct block block = { 0 };

		parse_block(parser, &block);
		if (!lexer_sees(parser->lexer, ";"))
			return true;

		const char *refusal = block_kinds[i].declare(metadata, &block);

		lexer_refuse(parser->lexer, metadata->outline ? NULL : refusal);
		if (block.unclaimed_types)
			lexer_fail(parser->lexer, "it declares an unknown scope");
		return true;
	}
	return false;
}

/* Stops at the final semicolon, and has no effect unless it gets there. */
static void parse_statement(struct metadata *metadata, struct type_parser *parser)
{
	if (!parse_declaration(metadata, parser)) {
		if (metadata->outline)
			skip_statement(parser->lexer);
		else if (lexer_accept(parser->lexer, "typealias"))
			tsdl_parse_alias(parser);
		else
			tsdl_parse_type(parser);
	}
	if (!lexer_sees(parser->lexer, ";"))
		lexer_expect(parser->lexer, ";");
}

enum metadata_status tsdl_parse(GHashTable *type_names, GString *text, struct metadata *metadata,
				struct failure *failure)
{
	const char *rest = text->str;
	struct lexer lexer;
	struct type_parser parser = { &lexer, metadata, type_names, 0 };

	lexer_init(&lexer, text->str, text->len, metadata->strings);
	while (lexer.token.kind != TOKEN_END && !metadata_is_outlined(metadata)) {
		parse_statement(metadata, &parser);
		if (!lexer.failed)
			rest = lexer.cursor;
		lexer_advance(&lexer);
	}
	if (lexer.failed && !lexer.at_end) {
		*failure = lexer.failure;
		return METADATA_UNSUPPORTED;
	}
	g_string_erase(text, 0, lexer.failed ? rest - text->str : -1);
	return lexer.failed ? METADATA_INCOMPLETE : METADATA_OK;
}
