/* Gets the text out of a trace's metadata, which LTTng wraps in packets until 2.14. */
#pragma once

#include "live/source.h"

#include <glib.h>
#include <stdint.h>

#define METADATA_SIZE_LIMIT ((size_t) 32 << 20)
/* Comes before each fragment of CTF 2, and so is the first byte of its text. */
#define CTF_2_SEPARATOR '\x1e'

enum metadata_status {
	METADATA_OK,
	METADATA_INCOMPLETE,  /* sound so far, but it stops short */
	METADATA_UNSUPPORTED, /* perhaps Babeltrace can read it */
	METADATA_DAMAGED,
};

/* Ready for use when zeroed. */
struct envelope {
	GByteArray *pending; /* bytes that do not make a whole packet yet */
	size_t total;
	enum {
		ENVELOPE_UNKNOWN,
		ENVELOPE_PLAIN,
		ENVELOPE_PACKETS
	} form;
};

/* Takes the metadata's next bytes, and appends the text that they complete to `text`. */
enum metadata_status envelope_unwrap(struct envelope *envelope, const uint8_t *bytes, size_t length,
				     GString *text, struct failure *failure);
void envelope_clear(struct envelope *envelope);

/* The bytes of DIRECTORY/metadata, or NULL. */
GBytes *envelope_load(const char *directory, struct failure *failure);

/* Appends all the text of DIRECTORY/metadata. A failure is complete with its remedy. */
enum metadata_status envelope_read(const char *directory, GString *text, struct failure *failure);

/* Makes a whole message of the cause in `failure`. `origin` is a directory or a session. */
void metadata_explain(enum metadata_status status, const char *origin, struct failure *failure);

/* How a reader ends on metadata that it cannot use. */
static inline enum source_end metadata_source_end(enum metadata_status status)
{
	return status == METADATA_UNSUPPORTED ? SOURCE_REFUSED : SOURCE_BROKEN;
}
