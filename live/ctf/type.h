/* The field types that LTTng declares, and their parser. Sizes and alignments are in bits. */
#ifndef LIVE_CTF_TYPE_H
#define LIVE_CTF_TYPE_H

#include "live/ctf/lexer.h"

#define TYPE_DEPTH_LIMIT 32
#define TYPE_COUNT_LIMIT (1 << 19)
#define TYPE_MEMBER_LIMIT 1024
#define TYPE_ALIGN_LIMIT 4096
#define TYPE_BITS_LIMIT (UINT64_C(1) << 32)

enum type_kind {
	TYPE_INTEGER, /* with labels, an enumeration */
	TYPE_FLOAT,
	TYPE_STRING,
	TYPE_STRUCT,
	TYPE_VARIANT,
	TYPE_ARRAY,
	TYPE_SEQUENCE,
};

struct member {
	const char *name;
	const struct type *type;
};

struct label {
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
	GArray *labels;		    /* struct label */
};

/* Owns one trace's types. */
struct type_table {
	GPtrArray *types;
	GHashTable *names;
};

void type_table_init(struct type_table *table);
void type_table_clear(struct type_table *table);

/* Never NULL, but meaningless if the lexer has failed. */
const struct type *type_parse(struct type_table *table, struct lexer *lexer);
/* What follows `typealias`, up to the semicolon. */
void type_parse_alias(struct type_table *table, struct lexer *lexer);

/* A member of a structure that may be NULL, named without CTF's leading underscore; or NULL. */
const struct member *type_find(const struct type *structure, const char *name);

static inline const char *name_unescaped(const char *name)
{
	return name + (*name == '_');
}

static inline const struct member *type_member(const struct type *type, size_t index)
{
	return &g_array_index(type->members, struct member, index);
}

static inline uint64_t align_up(uint64_t position, uint32_t align)
{
	return (position + align - 1) & ~(uint64_t) (align - 1);
}

#endif
