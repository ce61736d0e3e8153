#include "live/ctf/identity.h"

#include "live/ctf/envelope.h"
#include "live/ctf/metadata.h"
#include "live/ctf/tsdl/lexer.h"

#include <string.h>

static void learn(struct identity *identity, const char *block, const char *key, const char *value)
{
	if (!strcmp(block, "trace") && !strcmp(key, "uuid"))
		uuid_from_text(value, identity->uuid);
	if (strcmp(block, "env") != 0)
		return;
	if (!strcmp(key, "hostname") || (!strcmp(key, "host") && !*identity->host))
		g_strlcpy(identity->host, value, sizeof(identity->host));
	else if (!strcmp(key, "trace_name"))
		g_strlcpy(identity->name, value, sizeof(identity->name));
	else if (!strcmp(key, "trace_creation_datetime"))
		g_strlcpy(identity->created, value, sizeof(identity->created));
	else if (!strcmp(key, "domain"))
		g_strlcpy(identity->domain, value, sizeof(identity->domain));
}

/* Looks for `key = "text"` directly inside top-level blocks, until both that matter are past. */
static void scan(struct lexer *lexer, struct identity *identity)
{
	const char *block = "";
	size_t depth = 0;

	for (int blocks_left = 2; blocks_left && lexer->token.kind != TOKEN_END;) {
		if (lexer_accept(lexer, "{")) {
			depth++;
		} else if (depth && lexer_accept(lexer, "}")) {
			depth--;
			blocks_left -= !depth && (!strcmp(block, "trace") || !strcmp(block, "env"));
		} else if (lexer->token.kind != TOKEN_WORD || depth > 1) {
			lexer_advance(lexer);
		} else if (!depth) {
			block = lexer_take_word(lexer);
		} else {
			const char *key = lexer_take_word(lexer);

			if (lexer_accept(lexer, "=") && lexer->token.kind == TOKEN_STRING)
				learn(identity, block, key, lexer_take_text(lexer));
		}
	}
}

void identity_read(const char *directory, struct identity *identity)
{
	g_autoptr(GString) text = g_string_new(NULL);
	g_autoptr(GStringChunk) strings = g_string_chunk_new(1024);
	struct failure ignored; /* reading the trace reports it */
	struct lexer lexer;

	envelope_read(directory, text, &ignored);
	*identity = (struct identity){ .length = text->len };
	lexer_init(&lexer, text->str, text->len, strings);
	scan(&lexer, identity);
}

bool identity_same_trace(const struct identity *a, const struct identity *b)
{
	static const uint8_t none[sizeof(a->uuid)];

	return !memcmp(a->uuid, b->uuid, sizeof(none)) && memcmp(a->uuid, none, sizeof(none)) != 0;
}

size_t *identity_find_leaders(char *const *directories, size_t count)
{
	struct identity *all = g_new(struct identity, count);
	size_t *leaders = g_new(size_t, count);

	for (size_t i = 0; i < count; i++)
		identity_read(directories[i], &all[i]);
	for (size_t i = 0; i < count; i++) {
		leaders[i] = i;
		for (size_t j = count; j--;)
			if (identity_same_trace(&all[j], &all[i]) &&
			    all[j].length >= all[leaders[i]].length)
				leaders[i] = j;
	}
	g_free(all);
	return leaders;
}
