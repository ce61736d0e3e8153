/* The types of a trace's fields, whichever language declared them. Sizes and alignments are in
 * bits. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define TYPE_DEPTH_LIMIT 32
#define TYPE_COUNT_LIMIT 524288
#define TYPE_MEMBER_LIMIT 1024
#define TYPE_ALIGN_LIMIT 4096
#define TYPE_BITS_LIMIT (UINT64_C(1) << 32)

enum type_kind {
	TYPE_INTEGER, /* with ranges, an enumeration */
	TYPE_FLOAT,
	TYPE_STRING,
	TYPE_STRUCT,
	TYPE_VARIANT,
	TYPE_ARRAY,
	TYPE_SEQUENCE,
};

/* What an integer means to the reader. Each counts only in the structure that it belongs to. */
enum field_role {
	ROLE_NONE,
	/* A packet's header. */
	ROLE_MAGIC,
	ROLE_STREAM_CLASS,
	ROLE_STREAM_INSTANCE,
	/* A packet's context. */
	ROLE_BEGIN,
	ROLE_END,
	ROLE_CONTENT_SIZE,
	ROLE_PACKET_SIZE,
	ROLE_SEQUENCE,
	ROLE_DISCARDED,
	ROLE_CPU,
	/* An event's header, at any depth. The last one wins. Its time is marked by `has_clock`. */
	ROLE_EVENT_ID,
	ROLE_COUNT,
};

struct member {
	const char *name; /* without any escape */
	const struct type *type;
	enum field_role role;
};

/* Values of a tag that select the variant's option of that name. */
struct named_range {
	const char *name;
	uint64_t low, high;
};

struct type {
	enum type_kind kind;
	uint32_t align;
	uint32_t depth;
	bool fixed; /* every value takes `bits` */
	bool is_signed, big_endian, is_character;
	bool has_clock; /* it is, or contains, a timestamp */
	uint64_t bits;
	uint64_t length;	    /* of an array */
	const char *reference;	    /* the field with a sequence's length or a variant's tag */
	const struct type *element; /* of an array or a sequence */
	GArray *members;	    /* struct member: of a structure or a variant */
	GArray *ranges;		    /* struct named_range: a variant's own, or else its tag's */
};

/* It is empty. Its names and inner types are borrowed. */
struct type *type_new(enum type_kind kind);
void type_free(struct type *type);

/* These work out the outer type's size and alignment. They return why it is refused, or NULL. */
const char *type_add_member(struct type *type, struct member member);
const char *type_set_element(struct type *type, const struct type *element);

/* A member of a structure that may be NULL; or NULL. */
const struct member *type_find(const struct type *structure, const char *name);

static inline const struct member *type_member(const struct type *type, size_t index)
{
	return &g_array_index(type->members, struct member, index);
}

static inline bool type_is_alignment(uint64_t align)
{
	return align && align <= TYPE_ALIGN_LIMIT && !(align & (align - 1));
}

static inline uint64_t align_up(uint64_t position, uint32_t align)
{
	return (position + align - 1) & ~(uint64_t) (align - 1);
}
