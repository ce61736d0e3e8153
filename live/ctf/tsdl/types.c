#include "live/ctf/tsdl/types.h"

#include <string.h>

static const struct type *parse_type(struct type_parser *parser, const char **declared);

/* TSDL has no roles but these names. */
static enum field_role role_of(const char *name)
{
	static const char *const names[ROLE_COUNT] = {
		[ROLE_MAGIC] = "magic",
		[ROLE_STREAM_CLASS] = "stream_id",
		[ROLE_STREAM_INSTANCE] = "stream_instance_id",
		[ROLE_BEGIN] = "timestamp_begin",
		[ROLE_END] = "timestamp_end",
		[ROLE_CONTENT_SIZE] = "content_size",
		[ROLE_PACKET_SIZE] = "packet_size",
		[ROLE_SEQUENCE] = "packet_seq_num",
		[ROLE_DISCARDED] = "events_discarded",
		[ROLE_CPU] = "cpu_id",
		[ROLE_EVENT_ID] = "id",
	};

	for (enum field_role role = ROLE_NONE + 1; role < ROLE_COUNT; role++)
		if (!strcmp(name, names[role]))
			return role;
	return ROLE_NONE;
}

/* A leading underscore keeps a name apart from keywords and roles. */
static const char *unescaped(const char *name)
{
	return name + (*name == '_');
}

static struct type *add_type(struct type_parser *parser, enum type_kind kind)
{
	struct type *type = type_new(kind);

	lexer_refuse(parser->lexer, metadata_add_type(parser->metadata, type));
	return type;
}

static uint32_t take_align(struct lexer *lexer)
{
	const uint64_t align = lexer_take_number(lexer);

	if (type_is_alignment(align))
		return (uint32_t) align;
	lexer_fail(lexer, "one of its types has a bad alignment");
	return 1;
}

static bool take_one_of(struct lexer *lexer, const char *first, const char *second)
{
	const char *text = lexer_take_text(lexer);

	return !g_ascii_strcasecmp(text, first) || !g_ascii_strcasecmp(text, second);
}

static void parse_attribute(struct lexer *lexer, struct type *type)
{
	const char *key = lexer_take_word(lexer);

	lexer_expect(lexer, "=");
	if (!strcmp(key, "size") || !strcmp(key, "exp_dig") || !strcmp(key, "mant_dig"))
		type->bits += lexer_take_number(lexer);
	else if (!strcmp(key, "align"))
		type->align = take_align(lexer);
	else if (!strcmp(key, "signed"))
		type->is_signed = take_one_of(lexer, "1", "true");
	else if (!strcmp(key, "byte_order"))
		type->big_endian = take_one_of(lexer, "be", "network");
	else if (!strcmp(key, "encoding"))
		type->is_character = take_one_of(lexer, "UTF8", "ASCII");
	else if (!strcmp(key, "map"))
		type->has_clock = g_str_has_prefix(lexer_take_word(lexer), "clock.");
	else if (!strcmp(key, "base"))
		lexer_take_text(lexer);
	else
		lexer_fail(lexer, "one of its types has the attribute '%s'", key);
	lexer_expect(lexer, ";");
}

static const struct type *parse_number(struct type_parser *parser, enum type_kind kind)
{
	struct type *type = add_type(parser, kind);

	type->align = 0;
	lexer_expect(parser->lexer, "{");
	while (lexer_in_block(parser->lexer))
		parse_attribute(parser->lexer, type);
	if (!type->align)
		type->align = type->bits % 8 ? 1 : 8;
	if (type->bits < 1 || type->bits > 64)
		lexer_fail(parser->lexer, "one of its numbers is not 1 to 64 bits wide");
	return type;
}

static const struct type *parse_string(struct type_parser *parser)
{
	struct type *type = add_type(parser, TYPE_STRING);
	struct type ignored = { 0 };

	if (lexer_accept(parser->lexer, "{"))
		while (lexer_in_block(parser->lexer))
			parse_attribute(parser->lexer, &ignored);
	return type;
}

static const struct type *parse_enumeration(struct type_parser *parser)
{
	struct lexer *lexer = parser->lexer;
	struct type *type = add_type(parser, TYPE_INTEGER);

	lexer_expect(lexer, ":");

	const struct type *container = parse_type(parser, NULL);

	if (container->kind == TYPE_INTEGER)
		*type = *container;
	else
		lexer_fail(lexer, "one of its enumerations is not of integers");
	type->ranges = g_array_new(FALSE, FALSE, sizeof(struct named_range));
	lexer_expect(lexer, "{");
	for (uint64_t next = 0; lexer_in_block(lexer);) {
		struct named_range range = { unescaped(lexer_take_text(lexer)), next, next };

		if (lexer_accept(lexer, "="))
			range.low = range.high = lexer_take_number(lexer);
		if (lexer_accept(lexer, "..."))
			range.high = lexer_take_number(lexer);
		if (!lexer_sees(lexer, "}"))
			lexer_expect(lexer, ",");
		g_array_append_val(type->ranges, range);
		next = range.high + 1;
	}
	return type;
}

/* The brackets after a member's name. The first pair is the outermost. */
static const struct type *parse_dimensions(struct type_parser *parser, const struct type *base,
					   unsigned count)
{
	struct lexer *lexer = parser->lexer;

	if (count > TYPE_DEPTH_LIMIT || !lexer_accept(lexer, "["))
		return base;

	struct type *type =
		add_type(parser, lexer->token.kind == TOKEN_NUMBER ? TYPE_ARRAY : TYPE_SEQUENCE);

	if (type->kind == TYPE_ARRAY)
		type->length = lexer_take_number(lexer);
	else
		type->reference = unescaped(lexer_take_word(lexer));
	lexer_expect(lexer, "]");

	lexer_refuse(lexer, type_set_element(type, parse_dimensions(parser, base, count + 1)));
	return type;
}

static void parse_members(struct type_parser *parser, struct type *type)
{
	lexer_expect(parser->lexer, "{");
	while (lexer_in_block(parser->lexer)) {
		const char *name = NULL;
		const struct type *base = parse_type(parser, &name);

		if (!name)
			name = lexer_take_word(parser->lexer);

		const struct member member = { unescaped(name), parse_dimensions(parser, base, 0),
					       role_of(name) };

		lexer_expect(parser->lexer, ";");
		lexer_refuse(parser->lexer, type_add_member(type, member));
	}
}

static const struct type *look_up(struct type_parser *parser, const char *name)
{
	const struct type *type = g_hash_table_lookup(parser->names, name);

	if (type)
		return type;
	lexer_fail(parser->lexer, "it uses the unknown type '%.80s'", name);
	return add_type(parser, TYPE_FLOAT);
}

static const struct type *parse_structure(struct type_parser *parser)
{
	struct lexer *lexer = parser->lexer;
	g_autofree char *name = NULL;

	if (lexer->token.kind == TOKEN_WORD) {
		name = g_strconcat("struct ", lexer_take_word(lexer), NULL);
		if (!lexer_sees(lexer, "{"))
			return look_up(parser, name);
	}

	struct type *type = add_type(parser, TYPE_STRUCT);

	parse_members(parser, type);
	if (lexer_accept(lexer, "align")) {
		lexer_expect(lexer, "(");

		const uint32_t align = take_align(lexer);

		type->align = MAX(type->align, align);
		lexer_expect(lexer, ")");
	}
	if (name && !lexer->failed)
		g_hash_table_insert(parser->names, g_steal_pointer(&name), type);
	return type;
}

static const struct type *parse_variant(struct type_parser *parser)
{
	struct type *type = add_type(parser, TYPE_VARIANT);

	lexer_expect(parser->lexer, "<");
	type->reference = unescaped(lexer_take_word(parser->lexer));
	lexer_expect(parser->lexer, ">");
	parse_members(parser, type);
	return type;
}

/* A name of several words, as `unsigned long`. The last is left in `declared` if that is given. */
static char *take_type_name(struct lexer *lexer, const char **declared)
{
	GString *name = g_string_new(lexer_take_word(lexer));

	while (lexer->token.kind == TOKEN_WORD) {
		const char *word = lexer_take_word(lexer);

		if (declared && lexer->token.kind != TOKEN_WORD)
			*declared = word;
		else
			g_string_append(g_string_append_c(name, ' '), word);
	}
	return g_string_free(name, FALSE);
}

static const struct type *parse_specifier(struct type_parser *parser, const char **declared)
{
	if (lexer_accept(parser->lexer, "integer"))
		return parse_number(parser, TYPE_INTEGER);
	if (lexer_accept(parser->lexer, "floating_point"))
		return parse_number(parser, TYPE_FLOAT);
	if (lexer_accept(parser->lexer, "string"))
		return parse_string(parser);
	if (lexer_accept(parser->lexer, "enum"))
		return parse_enumeration(parser);
	if (lexer_accept(parser->lexer, "struct"))
		return parse_structure(parser);
	if (lexer_accept(parser->lexer, "variant"))
		return parse_variant(parser);

	g_autofree char *name = take_type_name(parser->lexer, declared);

	return look_up(parser, name);
}

static const struct type *parse_type(struct type_parser *parser, const char **declared)
{
	if (++parser->depth > TYPE_DEPTH_LIMIT)
		lexer_fail(parser->lexer, "one of its types is too deep or too large");

	const struct type *type = parse_specifier(parser, declared);

	parser->depth--;
	return type;
}

const struct type *tsdl_parse_type(struct type_parser *parser)
{
	return parse_type(parser, NULL);
}

void tsdl_parse_alias(struct type_parser *parser)
{
	struct lexer *lexer = parser->lexer;
	const struct type *type = parse_type(parser, NULL);

	lexer_expect(lexer, ":=");

	g_autofree char *name = take_type_name(lexer, NULL);

	if (lexer_sees(lexer, ";"))
		g_hash_table_insert(parser->names, g_steal_pointer(&name), (void *) type);
}
