#include "live/ctf/json/classes.h"

#include <stdarg.h>
#include <string.h>

/* The elements of blobs, and of strings that have a length. */
static const struct type byte = { TYPE_INTEGER, .align = 8, .fixed = true, .bits = 8 };
static const struct type character = { TYPE_INTEGER, .align = 8, .fixed = true,
				       .is_character = true, .bits = 8 };

/* The result has no name. After a refusal its type is some other, and never NULL. */
static struct member parse_class(struct class_parser *parser, json_t *class);

static void refuse_text(struct class_parser *parser, const char *refusal, const char *text)
{
	if (parser->refused)
		return;

	g_autofree char *printable = g_strescape(text, "\"");

	failure_set(&parser->failure, *text ? "%s (%.80s)" : "%s%s", refusal, printable);
	parser->refused = true;
}

void classes_refuse(struct class_parser *parser, const char *refusal)
{
	if (refusal)
		refuse_text(parser, refusal, "");
}

bool classes_unpack(struct class_parser *parser, json_t *json, const char *format, ...)
{
	json_error_t error;
	va_list arguments;

	va_start(arguments, format);
	if (json_vunpack_ex(json, &error, 0, format, arguments))
		refuse_text(parser, "its metadata has a missing or unusual property", error.text);
	va_end(arguments);
	return !parser->refused;
}

static const char *keep(const struct class_parser *parser, const char *text)
{
	return g_string_chunk_insert_const(parser->metadata->strings, text);
}

static enum field_role parse_role(struct class_parser *parser, json_t *roles)
{
	static const char *const names[ROLE_COUNT] = {
		[ROLE_MAGIC] = "packet-magic-number",
		[ROLE_STREAM_CLASS] = "data-stream-class-id",
		[ROLE_STREAM_INSTANCE] = "data-stream-id",
		[ROLE_BEGIN] = "default-clock-timestamp", /* also an event's time */
		[ROLE_END] = "packet-end-default-clock-timestamp",
		[ROLE_CONTENT_SIZE] = "packet-content-length",
		[ROLE_PACKET_SIZE] = "packet-total-length",
		[ROLE_SEQUENCE] = "packet-sequence-number",
		[ROLE_DISCARDED] = "discarded-event-record-counter-snapshot",
		[ROLE_EVENT_ID] = "event-record-class-id",
	};
	const char *name;

	if (!json_array_size(roles) || !classes_unpack(parser, roles, "[s!]", &name))
		return ROLE_NONE;
	for (enum field_role role = ROLE_NONE + 1; role < ROLE_COUNT; role++)
		if (!g_strcmp0(name, names[role]))
			return role;
	refuse_text(parser, "one of its fields has an unknown role", name);
	return ROLE_NONE;
}

static void parse_number(struct class_parser *parser, json_t *class, struct type *type)
{
	const char *byte_order, *bit_order = NULL;
	json_int_t bits;

	if (!classes_unpack(parser, class, "{sI ss s?s}", "length", &bits, "byte-order",
			    &byte_order, "bit-order", &bit_order))
		return;
	type->bits = (uint64_t) bits;
	type->big_endian = !strcmp(byte_order, "big-endian");
	if (bits < 1 || bits > 64)
		classes_refuse(parser, "one of its numbers is not 1 to 64 bits wide");
	if (bit_order && type->big_endian != !strcmp(bit_order, "last-to-first"))
		classes_refuse(parser, "one of its numbers has its bits reversed");
}

/*
 * The model finds a length or a tag by name, as the nearest earlier integer of an enclosing
 * structure. Returns that name, if the location leads to the same field.
 */
static const char *parse_location(struct class_parser *parser, json_t *class, const char *property)
{
	const char *origin = NULL;
	json_t *path;

	if (!classes_unpack(parser, class, "{s{s?s so}}", property, "origin", &origin, "path",
			    &path))
		return "";

	const size_t length = json_array_size(path);
	const char *name = json_string_value(json_array_get(path, length - 1));
	/* Counted from 1. A relative path starts at the innermost structure, and null goes up. */
	size_t level = origin ? 1 : parser->level_count;
	bool sound = name && level && level <= parser->level_count &&
		     (!origin || !g_strcmp0(origin, parser->scope));

	for (size_t i = 0; sound && i + 1 < length; i++) {
		const char *step = json_string_value(json_array_get(path, i));

		sound = step ? !strcmp(step, parser->levels[level - 1].name) &&
					++level <= parser->level_count
			     : --level > 0;
	}
	for (size_t nearest = parser->level_count; sound && nearest >= level; nearest--) {
		const struct member *found = type_find(parser->levels[nearest - 1].type, name);

		sound = !found;
		if (found && nearest == level && found->type->kind == TYPE_INTEGER)
			return keep(parser, name);
	}
	classes_refuse(parser, "a length or a tag in it is not a nearby integer");
	return "";
}

/* The model has roles only for the members of a structure. */
static const struct type *parse_inner(struct class_parser *parser, json_t *json,
				      const char *property)
{
	const struct member inner = parse_class(parser, json_object_get(json, property));

	if (inner.role)
		classes_refuse(parser, "one of its elements or options has a role");
	return inner.type;
}

static void parse_list(struct class_parser *parser, json_t *class, struct type *type,
		       const struct type *element)
{
	json_int_t length = 0;

	if (type->kind == TYPE_ARRAY)
		classes_unpack(parser, class, "{sI}", "length", &length);
	else
		type->reference = parse_location(parser, class, "length-field-location");
	type->length = (uint64_t) length;
	if (!element)
		element = parse_inner(parser, class, "element-field-class");
	classes_refuse(parser, type_set_element(type, element));
}

static void parse_structure(struct class_parser *parser, json_t *class, struct type *type)
{
	const json_t *members = json_object_get(class, "member-classes");
	struct member *level = &parser->levels[parser->level_count++];

	level->type = type;
	for (size_t i = 0; i < json_array_size(members); i++) {
		json_t *inner;

		if (!classes_unpack(parser, json_array_get(members, i), "{ss so}", "name",
				    &level->name, "field-class", &inner))
			break;

		struct member member = parse_class(parser, inner);

		member.name = keep(parser, level->name);
		/* CTF 2 has no role for it. */
		if (!member.role && !strcmp(member.name, "cpu_id"))
			member.role = ROLE_CPU;
		classes_refuse(parser, type_add_member(type, member));
	}
	parser->level_count--;
}

/* An option need not have a name, so each is called by its index. */
static void parse_option(struct class_parser *parser, json_t *option, struct type *type)
{
	g_autofree char *index = g_strdup_printf("%u", type->members->len);
	const struct member member = { keep(parser, index),
				       parse_inner(parser, option, "field-class"), ROLE_NONE };
	const json_t *ranges = json_object_get(option, "selector-field-ranges");
	json_int_t low, high;

	classes_refuse(parser, type_add_member(type, member));
	for (size_t i = 0; i < json_array_size(ranges) &&
			   classes_unpack(parser, json_array_get(ranges, i), "[II!]", &low, &high);
	     i++) {
		const struct named_range range = { member.name, (uint64_t) low, (uint64_t) high };

		g_array_append_val(type->ranges, range);
	}
}

static void parse_variant(struct class_parser *parser, json_t *class, struct type *type)
{
	const json_t *options = json_object_get(class, "options");

	type->reference = parse_location(parser, class, "selector-field-location");
	type->ranges = g_array_new(FALSE, FALSE, sizeof(struct named_range));
	for (size_t i = 0; i < json_array_size(options) && !parser->refused; i++)
		parse_option(parser, json_array_get(options, i), type);
}

static const struct class_kind {
	const char *name;
	enum type_kind kind;
	bool is_signed;
	const struct type *element; /* unless the class declares it */
} class_kinds[] = {
	{ "fixed-length-unsigned-integer", .kind = TYPE_INTEGER },
	{ "fixed-length-signed-integer", TYPE_INTEGER, .is_signed = true },
	{ "fixed-length-boolean", .kind = TYPE_INTEGER },
	{ "fixed-length-bit-array", .kind = TYPE_INTEGER },
	{ "fixed-length-bit-map", .kind = TYPE_INTEGER },
	{ "fixed-length-floating-point-number", .kind = TYPE_FLOAT },
	{ "null-terminated-string", .kind = TYPE_STRING },
	{ "static-length-string", TYPE_ARRAY, .element = &character },
	{ "static-length-blob", TYPE_ARRAY, .element = &byte },
	{ "static-length-array", .kind = TYPE_ARRAY },
	{ "dynamic-length-string", TYPE_SEQUENCE, .element = &character },
	{ "dynamic-length-blob", TYPE_SEQUENCE, .element = &byte },
	{ "dynamic-length-array", .kind = TYPE_SEQUENCE },
	{ "structure", .kind = TYPE_STRUCT },
	{ "variant", .kind = TYPE_VARIANT },
};

static struct member parse_kind(struct class_parser *parser, json_t *class,
				const struct class_kind *kind)
{
	struct type *type = type_new(kind->kind);
	enum field_role role = ROLE_NONE;
	const char *encoding = "utf-8";
	json_int_t align = 1;

	classes_refuse(parser, metadata_add_type(parser->metadata, type));
	classes_unpack(parser, class, "{s?I s?I s?s}", "alignment", &align, "minimum-alignment",
		       &align, "encoding", &encoding);
	if (type_is_alignment((uint64_t) align))
		type->align = MAX(type->align, (uint32_t) align);
	else
		classes_refuse(parser, "one of its types has a bad alignment");
	if (strcmp(encoding, "utf-8") != 0)
		refuse_text(parser, "one of its strings is not in UTF-8", encoding);
	if (type->kind == TYPE_INTEGER)
		role = parse_role(parser, json_object_get(class, "roles"));
	type->is_signed = kind->is_signed;
	type->has_clock = role == ROLE_BEGIN;

	if (type->kind == TYPE_INTEGER || type->kind == TYPE_FLOAT)
		parse_number(parser, class, type);
	else if (type->kind == TYPE_STRUCT)
		parse_structure(parser, class, type);
	else if (type->kind == TYPE_VARIANT)
		parse_variant(parser, class, type);
	else if (type->kind != TYPE_STRING)
		parse_list(parser, class, type, kind->element);
	if (role == ROLE_MAGIC && type->big_endian)
		classes_refuse(parser, "it is big-endian");
	return (struct member){ NULL, type, role };
}

static struct member parse_class(struct class_parser *parser, json_t *class)
{
	const char *name = json_string_value(class);
	const struct member *alias = name ? g_hash_table_lookup(parser->aliases, name) : NULL;

	if (alias)
		return *alias;
	if (parser->depth == TYPE_DEPTH_LIMIT)
		classes_refuse(parser, "one of its types is too deep or too large");
	if (!name && classes_unpack(parser, class, "{ss}", "type", &name)) {
		for (size_t i = 0; i < G_N_ELEMENTS(class_kinds); i++) {
			if (strcmp(name, class_kinds[i].name) != 0)
				continue;
			parser->depth++;

			const struct member member = parse_kind(parser, class, &class_kinds[i]);

			parser->depth--;
			return member;
		}
	}
	refuse_text(parser, "it uses an unknown field class", name);
	return (struct member){ .type = &byte };
}

const struct type *classes_parse_scope(struct class_parser *parser, json_t *fragment,
				       const char *property, const char *scope)
{
	if (!json_object_get(fragment, property))
		return NULL;
	parser->scope = scope;

	const struct type *type = parse_inner(parser, fragment, property);

	if (type->kind != TYPE_STRUCT)
		refuse_text(parser, "one of its scopes is not a structure", scope);
	return parser->refused ? NULL : type;
}

void classes_parse_alias(struct class_parser *parser, json_t *fragment)
{
	const char *name;
	json_t *class;

	if (!classes_unpack(parser, fragment, "{ss so}", "name", &name, "field-class", &class))
		return;
	parser->scope = NULL;

	const struct member alias = parse_class(parser, class);

	g_hash_table_insert(parser->aliases, g_strdup(name), g_memdup2(&alias, sizeof(alias)));
}
