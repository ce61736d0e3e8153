/* Builds a trace's layout from CTF 1.8 metadata, piece by piece. */
#pragma once

#include "live/ctf/envelope.h"
#include "live/ctf/metadata.h"

struct tsdl {
	GString *unparsed; /* append text here */
	GHashTable *type_names;
};

void tsdl_init(struct tsdl *tsdl);
void tsdl_clear(struct tsdl *tsdl);

/* Takes in the whole statements of `unparsed`. After a failure it must not be called again. */
enum metadata_status tsdl_parse(struct tsdl *tsdl, struct metadata *metadata,
				struct failure *failure);
