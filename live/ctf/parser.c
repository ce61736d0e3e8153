#include "live/ctf/parser.h"

#include "live/ctf/json/parser.h"
#include "live/ctf/tsdl/parser.h"

void parser_init(struct parser *parser)
{
	*parser = (struct parser){ .unparsed = g_string_new(NULL) };
}

void parser_clear(struct parser *parser)
{
	g_string_free(parser->unparsed, TRUE);
	g_clear_pointer(&parser->ctf2, ctf2_free);
	g_clear_pointer(&parser->tsdl_names, g_hash_table_unref);
}

enum metadata_status parser_run(struct parser *parser, struct metadata *metadata,
				struct failure *failure)
{
	GString *text = parser->unparsed;
	enum metadata_status status;

	if (!parser->ctf2 && !parser->tsdl_names) {
		if (!text->len)
			return METADATA_INCOMPLETE;
		if (*text->str == CTF_2_SEPARATOR)
			parser->ctf2 = ctf2_new();
		else
			parser->tsdl_names =
				g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	}
	status = parser->ctf2 ? ctf2_parse(parser->ctf2, text, metadata, failure)
			      : tsdl_parse(parser->tsdl_names, text, metadata, failure);
	/* A string never shrinks, and this one may have held all the metadata. */
	parser->unparsed = g_string_new_len(text->str, (gssize) text->len);
	g_string_free(text, TRUE);
	return status;
}
