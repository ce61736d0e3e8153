/* Parses TSDL's type specifiers. */
#pragma once

#include "live/ctf/metadata.h"
#include "live/ctf/tsdl/lexer.h"

struct type_parser {
	struct lexer *lexer;
	struct metadata *metadata; /* owns the types */
	GHashTable *names;	   /* of aliases and structures, which it owns, to their types */
	unsigned depth;
};

/* Never NULL, but meaningless if the lexer has failed. */
const struct type *tsdl_parse_type(struct type_parser *parser);
/* What follows `typealias`, up to the semicolon. */
void tsdl_parse_alias(struct type_parser *parser);
