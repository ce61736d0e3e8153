/* Builds a trace's layout from CTF 1.8 metadata, piece by piece. */
#pragma once

#include "live/ctf/envelope.h"
#include "live/ctf/metadata.h"

/*
 * Takes the whole statements out of `text`. `type_names` lasts from one piece to the next, and has
 * keys for g_free(). After a failure it must not be called again.
 */
enum metadata_status tsdl_parse(GHashTable *type_names, GString *text, struct metadata *metadata,
				struct failure *failure);
