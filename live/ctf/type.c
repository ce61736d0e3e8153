#include "live/ctf/type.h"

#include <string.h>

struct parser {
	struct type_table *table;
	struct lexer *lexer;
	unsigned depth;
};

static const struct type *parse_type(struct parser *parser, const char **declared);

static void type_free(void *pointer)
{
	struct type *type = pointer;

	g_clear_pointer(&type->members, g_array_unref);
	g_clear_pointer(&type->labels, g_array_unref);
	g_free(type);
}

void type_table_init(struct type_table *table)
{
	table->types = g_ptr_array_new_with_free_func(type_free);
	table->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

void type_table_clear(struct type_table *table)
{
	g_ptr_array_unref(table->types);
	g_hash_table_unref(table->names);
}

const struct member *type_find(const struct type *structure, const char *name)
{
	for (guint i = 0; structure && i < structure->members->len; i++)
		if (!strcmp(name_unescaped(type_member(structure, i)->name), name))
			return type_member(structure, i);
	return NULL;
}

static struct type *type_new(struct parser *parser, enum type_kind kind)
{
	struct type *type = g_new(struct type, 1);

	*type = (struct type){ .kind = kind, .align = 1 };
	g_ptr_array_add(parser->table->types, type);
	if (parser->table->types->len > TYPE_COUNT_LIMIT)
		lexer_fail(parser->lexer, "it declares over %d types", TYPE_COUNT_LIMIT);
	return type;
}

/* Gives `outer` what it inherits from a type inside it. */
static void contain(struct parser *parser, struct type *outer, const struct type *inner)
{
	outer->depth = MAX(outer->depth, inner->depth + 1);
	outer->has_clock |= inner->has_clock;
	if (outer->kind != TYPE_VARIANT)
		outer->align = MAX(outer->align, inner->align);
	if (outer->depth > TYPE_DEPTH_LIMIT || outer->bits > TYPE_BITS_LIMIT)
		lexer_fail(parser->lexer, "one of its types is too deep or too large");
}

static uint32_t take_align(struct lexer *lexer)
{
	const uint64_t align = lexer_take_number(lexer);

	if (align && align <= TYPE_ALIGN_LIMIT && !(align & (align - 1)))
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

static const struct type *parse_number(struct parser *parser, enum type_kind kind)
{
	struct type *type = type_new(parser, kind);

	type->fixed = true;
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

static const struct type *parse_string(struct parser *parser)
{
	struct type *type = type_new(parser, TYPE_STRING);
	struct type ignored = { 0 };

	type->align = 8;
	if (lexer_accept(parser->lexer, "{"))
		while (lexer_in_block(parser->lexer))
			parse_attribute(parser->lexer, &ignored);
	return type;
}

static const struct type *parse_enumeration(struct parser *parser)
{
	struct lexer *lexer = parser->lexer;
	struct type *type = type_new(parser, TYPE_INTEGER);

	lexer_expect(lexer, ":");

	const struct type *container = parse_type(parser, NULL);

	if (container->kind == TYPE_INTEGER)
		*type = *container;
	else
		lexer_fail(lexer, "one of its enumerations is not of integers");
	type->labels = g_array_new(FALSE, FALSE, sizeof(struct label));
	lexer_expect(lexer, "{");
	for (uint64_t next = 0; lexer_in_block(lexer);) {
		struct label label = { lexer_take_text(lexer), next, next };

		if (lexer_accept(lexer, "="))
			label.low = label.high = lexer_take_number(lexer);
		if (lexer_accept(lexer, "..."))
			label.high = lexer_take_number(lexer);
		if (!lexer_sees(lexer, "}"))
			lexer_expect(lexer, ",");
		g_array_append_val(type->labels, label);
		next = label.high + 1;
	}
	return type;
}

/* The brackets after a member's name. The first pair is the outermost. */
static const struct type *parse_dimensions(struct parser *parser, const struct type *base,
					   unsigned count)
{
	struct lexer *lexer = parser->lexer;

	if (count > TYPE_DEPTH_LIMIT || !lexer_accept(lexer, "["))
		return base;

	struct type *type =
		type_new(parser, lexer->token.kind == TOKEN_NUMBER ? TYPE_ARRAY : TYPE_SEQUENCE);

	if (type->kind == TYPE_ARRAY)
		type->length = lexer_take_number(lexer);
	else
		type->reference = lexer_take_word(lexer);
	lexer_expect(lexer, "]");

	const struct type *element = parse_dimensions(parser, base, count + 1);

	type->element = element;
	type->fixed = type->kind == TYPE_ARRAY && element->fixed;
	if (type->length >= TYPE_BITS_LIMIT)
		lexer_fail(lexer, "one of its arrays is too long");
	else if (type->fixed && type->length)
		type->bits = (type->length - 1) * align_up(element->bits, element->align) +
			     element->bits;
	contain(parser, type, element);
	return type;
}

static void parse_members(struct parser *parser, struct type *type)
{
	type->members = g_array_new(FALSE, FALSE, sizeof(struct member));
	lexer_expect(parser->lexer, "{");
	while (lexer_in_block(parser->lexer)) {
		struct member member = { 0 };
		const struct type *base = parse_type(parser, &member.name);

		if (!member.name)
			member.name = lexer_take_word(parser->lexer);
		member.type = parse_dimensions(parser, base, 0);
		lexer_expect(parser->lexer, ";");
		g_array_append_val(type->members, member);
		if (type->members->len > TYPE_MEMBER_LIMIT)
			lexer_fail(parser->lexer, "one of its types has over %d members",
				   TYPE_MEMBER_LIMIT);
		type->fixed &= member.type->fixed;
		if (type->fixed)
			type->bits = align_up(type->bits, member.type->align) + member.type->bits;
		contain(parser, type, member.type);
	}
}

static const struct type *look_up(struct parser *parser, const char *name)
{
	const struct type *type = g_hash_table_lookup(parser->table->names, name);

	if (type)
		return type;
	lexer_fail(parser->lexer, "it uses the unknown type '%.80s'", name);
	return type_new(parser, TYPE_FLOAT);
}

static const struct type *parse_structure(struct parser *parser)
{
	struct lexer *lexer = parser->lexer;
	g_autofree char *name = NULL;

	if (lexer->token.kind == TOKEN_WORD) {
		name = g_strconcat("struct ", lexer_take_word(lexer), NULL);
		if (!lexer_sees(lexer, "{"))
			return look_up(parser, name);
	}

	struct type *type = type_new(parser, TYPE_STRUCT);

	type->fixed = true;
	parse_members(parser, type);
	if (lexer_accept(lexer, "align")) {
		lexer_expect(lexer, "(");

		const uint32_t align = take_align(lexer);

		type->align = MAX(type->align, align);
		lexer_expect(lexer, ")");
	}
	if (name && !lexer->failed)
		g_hash_table_insert(parser->table->names, g_steal_pointer(&name), type);
	return type;
}

static const struct type *parse_variant(struct parser *parser)
{
	struct type *type = type_new(parser, TYPE_VARIANT);

	lexer_expect(parser->lexer, "<");
	type->reference = lexer_take_word(parser->lexer);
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

static const struct type *parse_specifier(struct parser *parser, const char **declared)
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

static const struct type *parse_type(struct parser *parser, const char **declared)
{
	if (++parser->depth > TYPE_DEPTH_LIMIT)
		lexer_fail(parser->lexer, "one of its types is too deep or too large");

	const struct type *type = parse_specifier(parser, declared);

	parser->depth--;
	return type;
}

const struct type *type_parse(struct type_table *table, struct lexer *lexer)
{
	return parse_type(&(struct parser){ table, lexer, 0 }, NULL);
}

void type_parse_alias(struct type_table *table, struct lexer *lexer)
{
	const struct type *type = type_parse(table, lexer);

	lexer_expect(lexer, ":=");

	g_autofree char *name = take_type_name(lexer, NULL);

	if (lexer_sees(lexer, ";"))
		g_hash_table_insert(table->names, g_steal_pointer(&name), (void *) type);
}
