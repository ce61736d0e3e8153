#include "live/ctf/type.h"

#include <string.h>

struct type *type_new(enum type_kind kind)
{
	struct type *type = g_new(struct type, 1);

	*type = (struct type){ .kind = kind, .align = kind == TYPE_STRING ? 8 : 1 };
	type->fixed = kind == TYPE_INTEGER || kind == TYPE_FLOAT || kind == TYPE_STRUCT;
	if (kind == TYPE_STRUCT || kind == TYPE_VARIANT)
		type->members = g_array_new(FALSE, FALSE, sizeof(struct member));
	return type;
}

void type_free(struct type *type)
{
	g_clear_pointer(&type->members, g_array_unref);
	g_clear_pointer(&type->ranges, g_array_unref);
	g_free(type);
}

/* Gives `outer` what it inherits from a type inside it. */
static const char *contain(struct type *outer, const struct type *inner)
{
	outer->depth = MAX(outer->depth, inner->depth + 1);
	outer->has_clock |= inner->has_clock;
	if (outer->kind != TYPE_VARIANT)
		outer->align = MAX(outer->align, inner->align);
	if (outer->depth > TYPE_DEPTH_LIMIT || outer->bits > TYPE_BITS_LIMIT)
		return "one of its types is too deep or too large";
	return NULL;
}

const char *type_add_member(struct type *type, struct member member)
{
	if (type->members->len == TYPE_MEMBER_LIMIT)
		return "one of its types has over " G_STRINGIFY(TYPE_MEMBER_LIMIT) " members";
	g_array_append_val(type->members, member);
	type->fixed &= member.type->fixed;
	if (type->fixed)
		type->bits = align_up(type->bits, member.type->align) + member.type->bits;
	return contain(type, member.type);
}

const char *type_set_element(struct type *type, const struct type *element)
{
	type->element = element;
	type->fixed = type->kind == TYPE_ARRAY && element->fixed;
	if (type->length >= TYPE_BITS_LIMIT)
		return "one of its arrays is too long";
	if (type->fixed && type->length)
		type->bits = (type->length - 1) * align_up(element->bits, element->align) +
			     element->bits;
	return contain(type, element);
}

const struct member *type_find(const struct type *structure, const char *name)
{
	for (guint i = 0; structure && i < structure->members->len; i++)
		if (!strcmp(type_member(structure, i)->name, name))
			return type_member(structure, i);
	return NULL;
}
