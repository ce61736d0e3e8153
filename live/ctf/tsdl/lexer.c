#include "live/ctf/tsdl/lexer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void lexer_init(struct lexer *lexer, const char *text, size_t length, GStringChunk *strings)
{
	*lexer = (struct lexer){ .cursor = text, .end = text + length, .strings = strings };
	lexer_advance(lexer);
}

void lexer_fail(struct lexer *lexer, const char *format, ...)
{
	va_list arguments;

	if (lexer->failed)
		return;
	va_start(arguments, format);
	vsnprintf(lexer->failure.message, sizeof(lexer->failure.message), format, arguments);
	va_end(arguments);
	lexer->failed = true;
	lexer->token.kind = TOKEN_END;
}

static void fail_unexpected(struct lexer *lexer, const char *wanted)
{
	g_autofree char *found = g_strndup(lexer->token.start, MIN(lexer->token.length, 40));
	g_autofree char *printable = g_strescape(found, "\"");

	lexer_fail(lexer, "its metadata has '%s' in place of %s", printable, wanted);
}

/* The character `ahead` of the cursor, or zero past the end. */
static char peek(struct lexer *lexer, size_t ahead)
{
	if (ahead < (size_t) (lexer->end - lexer->cursor))
		return lexer->cursor[ahead];
	lexer->at_end = true;
	return 0;
}

static void skip_comment(struct lexer *lexer, const char *closer)
{
	const char *body = lexer->cursor + 2;
	const char *found = memmem(body, (size_t) (lexer->end - body), closer, strlen(closer));

	if (found) {
		lexer->cursor = found + strlen(closer);
		return;
	}
	lexer->at_end = true;
	lexer_fail(lexer, "its metadata ends in a comment");
}

static void skip_blanks(struct lexer *lexer)
{
	while (!lexer->failed) {
		const char next = peek(lexer, 0);

		if (g_ascii_isspace(next))
			lexer->cursor++;
		else if (next == '/' && peek(lexer, 1) == '*')
			skip_comment(lexer, "*/");
		else if (next == '/' && peek(lexer, 1) == '/')
			skip_comment(lexer, "\n");
		else
			break;
	}
}

static bool starts_word(char character)
{
	return g_ascii_isalpha(character) || character == '_';
}

static void scan_word(struct lexer *lexer)
{
	for (;; lexer->cursor++) {
		const char next = peek(lexer, 0);

		if (!g_ascii_isalnum(next) && next != '_' &&
		    !(next == '.' && starts_word(peek(lexer, 1))))
			return;
	}
}

static void scan_number(struct lexer *lexer)
{
	const bool negative = peek(lexer, 0) == '-';
	uint64_t value = 0;
	int base = 10;

	lexer->cursor += negative;
	if (peek(lexer, 0) == '0')
		base = g_ascii_tolower(peek(lexer, 1)) == 'x' ? 16 : 8;
	if (base == 16)
		lexer->cursor += 2;
	for (int digit; (digit = g_ascii_xdigit_value(peek(lexer, 0))) >= 0 && digit < base;
	     lexer->cursor++)
		if (__builtin_mul_overflow(value, base, &value) ||
		    __builtin_add_overflow(value, digit, &value))
			lexer_fail(lexer, "its metadata has a number of over 64 bits");
	lexer->token.number = negative ? -value : value;
}

static void scan_string(struct lexer *lexer)
{
	size_t length = 1;

	while (peek(lexer, length) != '"' && !lexer->at_end)
		length += peek(lexer, length) == '\\' ? 2 : 1;
	if (lexer->at_end)
		lexer_fail(lexer, "its metadata ends in a string");
	else
		lexer->cursor += length + 1;
}

static void scan_symbol(struct lexer *lexer)
{
	if (peek(lexer, 0) == ':' && peek(lexer, 1) == '=')
		lexer->cursor += 2;
	else if (peek(lexer, 0) == '.' && peek(lexer, 1) == '.' && peek(lexer, 2) == '.')
		lexer->cursor += 3;
	else
		lexer->cursor++;
}

void lexer_advance(struct lexer *lexer)
{
	struct token *token = &lexer->token;

	skip_blanks(lexer);
	*token = (struct token){ .kind = TOKEN_END, .start = lexer->cursor };
	if (lexer->failed || lexer->cursor == lexer->end)
		return;

	const char first = *lexer->cursor;

	if (starts_word(first)) {
		token->kind = TOKEN_WORD;
		scan_word(lexer);
	} else if (g_ascii_isdigit(first) || (first == '-' && g_ascii_isdigit(peek(lexer, 1)))) {
		token->kind = TOKEN_NUMBER;
		scan_number(lexer);
	} else if (first == '"') {
		token->kind = TOKEN_STRING;
		scan_string(lexer);
	} else {
		token->kind = TOKEN_SYMBOL;
		scan_symbol(lexer);
	}
	token->length = (size_t) (lexer->cursor - token->start);
}

bool lexer_sees(const struct lexer *lexer, const char *text)
{
	const struct token *token = &lexer->token;

	return token->kind != TOKEN_END && *token->start == *text &&
	       token->length == strlen(text) && !memcmp(token->start, text, token->length);
}

bool lexer_accept(struct lexer *lexer, const char *text)
{
	if (!lexer_sees(lexer, text))
		return false;
	lexer_advance(lexer);
	return true;
}

void lexer_expect(struct lexer *lexer, const char *text)
{
	char quoted[16];

	if (lexer_accept(lexer, text) || lexer->failed)
		return;
	g_snprintf(quoted, sizeof(quoted), "'%s'", text);
	fail_unexpected(lexer, quoted);
}

bool lexer_in_block(struct lexer *lexer)
{
	if (lexer->token.kind != TOKEN_END && !lexer_sees(lexer, "}"))
		return true;
	lexer_expect(lexer, "}");
	return false;
}

static bool sees_kind(struct lexer *lexer, enum token_kind kind, const char *wanted)
{
	if (lexer->token.kind != kind && !lexer->failed)
		fail_unexpected(lexer, wanted);
	return !lexer->failed;
}

static char *unquote(const struct token *token)
{
	GString *text = g_string_new(NULL);

	for (const char *at = token->start + 1; at < token->start + token->length - 1; at++) {
		const bool escaped = *at == '\\';

		at += escaped;
		g_string_append_c(text, escaped && *at == 'n' ? '\n' : *at);
	}
	return g_string_free(text, FALSE);
}

const char *lexer_take_text(struct lexer *lexer)
{
	const struct token token = lexer->token;

	if (token.kind != TOKEN_STRING && token.kind != TOKEN_NUMBER &&
	    !sees_kind(lexer, TOKEN_WORD, "a name"))
		return "";

	g_autofree char *text =
		token.kind == TOKEN_STRING ? unquote(&token) : g_strndup(token.start, token.length);

	lexer_advance(lexer);
	return g_string_chunk_insert_const(lexer->strings, text);
}

const char *lexer_take_word(struct lexer *lexer)
{
	return sees_kind(lexer, TOKEN_WORD, "a name") ? lexer_take_text(lexer) : "";
}

uint64_t lexer_take_number(struct lexer *lexer)
{
	const uint64_t number = lexer->token.number;

	if (!sees_kind(lexer, TOKEN_NUMBER, "a number"))
		return 0;
	lexer_advance(lexer);
	return number;
}
