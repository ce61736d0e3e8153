/* Parses TSDL's type specifiers. */
#pragma once

#include "live/ctf/tsdl/lexer.h"
#include "live/ctf/type.h"

struct type_parser {
	struct lexer *lexer;
	GPtrArray *types;  /* takes each new struct type */
	GHashTable *names; /* of aliases and structures, which it owns, to their types */
	unsigned depth;
};

/* Never NULL, but meaningless if the lexer has failed. */
const struct type *tsdl_parse_type(struct type_parser *parser);
/* What follows `typealias`, up to the semicolon. */
void tsdl_parse_alias(struct type_parser *parser);
