/* Builds a trace's layout from its metadata's text, in whichever language that is. */
#pragma once

#include "live/ctf/envelope.h"
#include "live/ctf/metadata.h"

struct parser {
	GString *unparsed;	/* append text here */
	struct ctf2 *ctf2;	/* NULL unless the text is CTF 2 */
	GHashTable *tsdl_names; /* NULL unless it is CTF 1.8 */
};

void parser_init(struct parser *parser);
void parser_clear(struct parser *parser);

/* Takes in the whole declarations of `unparsed`. After a failure it must not be called again. */
enum metadata_status parser_run(struct parser *parser, struct metadata *metadata,
				struct failure *failure);
