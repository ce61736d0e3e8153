/* Makes types of CTF 2's field classes. */
#pragma once

#include "live/ctf/metadata.h"

#include <jansson.h>

/* Only the first refusal is kept, so a parser may check once, at the end of a fragment. */
struct class_parser {
	struct metadata *metadata; /* owns the types and the names */
	GHashTable *aliases;	   /* name to struct member */
	bool refused;
	struct failure failure;

	const char *scope; /* what a field location calls the outermost class; NULL in an alias */
	unsigned depth;	   /* of classes */
	unsigned level_count;
	/* The structures that are being built, from the outermost, each with its current member. */
	struct member levels[TYPE_DEPTH_LIMIT];
};

/* Refuses the trace for that reason, unless it is NULL. */
void classes_refuse(struct class_parser *parser, const char *refusal);

/* As json_unpack(). False if this or anything earlier was refused. */
bool classes_unpack(struct class_parser *parser, json_t *json, const char *format, ...);

/* The structure that is that property of the fragment, or NULL. Locations call it `scope`. */
const struct type *classes_parse_scope(struct class_parser *parser, json_t *fragment,
				       const char *property, const char *scope);

void classes_parse_alias(struct class_parser *parser, json_t *fragment);
