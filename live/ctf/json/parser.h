/* Builds a trace's layout from CTF 2 metadata, piece by piece. */
#pragma once

#include "live/ctf/envelope.h"
#include "live/ctf/metadata.h"

struct ctf2;

struct ctf2 *ctf2_new(void);
void ctf2_free(struct ctf2 *ctf2);

/* Takes in all of `text`, and empties it. After a failure it must not be called again. */
enum metadata_status ctf2_parse(struct ctf2 *ctf2, GString *text, struct metadata *metadata,
				struct failure *failure);
