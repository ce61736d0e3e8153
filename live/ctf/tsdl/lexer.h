/* Splits the text of CTF 1.8 metadata into tokens. */
#pragma once

#include "live/system/failure.h"

#include <glib.h>
#include <stdint.h>

enum token_kind {
	TOKEN_END,  /* of the text, and all that follows a failure */
	TOKEN_WORD, /* dots included: packet.header */
	TOKEN_NUMBER,
	TOKEN_STRING,
	TOKEN_SYMBOL,
};

struct token {
	enum token_kind kind;
	const char *start;
	size_t length;
	uint64_t number; /* two's complement if negative */
};

/* Only the first failure is kept, so a parser may check once, at the end of a statement. */
struct lexer {
	struct token token; /* the next one to be taken */
	const char *cursor, *end;
	GStringChunk *strings; /* borrowed; holds every text that is returned */
	bool at_end;	       /* more text could have changed what was read */
	bool failed;
	struct failure failure;
};

void lexer_init(struct lexer *lexer, const char *text, size_t length, GStringChunk *strings);
void lexer_advance(struct lexer *lexer);
void lexer_fail(struct lexer *lexer, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Fails for that reason, unless it is NULL. */
static inline void lexer_refuse(struct lexer *lexer, const char *refusal)
{
	if (refusal)
		lexer_fail(lexer, "%s", refusal);
}

/* These are about a word or a symbol. */
bool lexer_sees(const struct lexer *lexer, const char *text);
bool lexer_accept(struct lexer *lexer, const char *text);
void lexer_expect(struct lexer *lexer, const char *text);

/* Takes a closing brace and returns false, or returns true if the block goes on. */
bool lexer_in_block(struct lexer *lexer);

/* After a failure these give "" and 0. A text is a word, a number's digits or a string. */
const char *lexer_take_word(struct lexer *lexer);
const char *lexer_take_text(struct lexer *lexer);
uint64_t lexer_take_number(struct lexer *lexer);
