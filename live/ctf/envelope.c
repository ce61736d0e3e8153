#include "live/ctf/envelope.h"

#include "live/ctf/bits.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC 0x75d11d57
#define OPENING_SIZE 8 /* bytes that are enough to tell the form */

/* Offsets in a packet's header. */
enum {
	CONTENT_BITS = 24,
	PACKET_BITS = 28,
	SCHEMES = 32,
	MAJOR = 35,
	HEADER_SIZE = 37
};

static uint32_t load_32(const uint8_t *bytes, bool swapped)
{
	return swapped ? GUINT32_SWAP_LE_BE(load_le32(bytes)) : load_le32(bytes);
}

static bool has_magic(const uint8_t *bytes)
{
	return load_32(bytes, false) == MAGIC || load_32(bytes, true) == MAGIC;
}

/* LTTng 2.14.0 leaves out the comment that CTF 1.8 should begin with. */
static bool opens_text(const uint8_t *bytes)
{
	static const char *const openings[] = { "/*",  "//",	"type",	  "trace",
						"env", "clock", "struct", "enum" };

	for (size_t i = 0; i < G_N_ELEMENTS(openings); i++)
		if (!memcmp(bytes, openings[i], strlen(openings[i])))
			return true;
	return *bytes == CTF_2_SEPARATOR;
}

static enum metadata_status damaged(struct failure *failure, const char *cause)
{
	failure_set(failure, "%s", cause);
	return METADATA_DAMAGED;
}

static enum metadata_status unwrap_packets(GByteArray *pending, GString *text,
					   struct failure *failure)
{
	guint done = 0;

	while (pending->len - done >= HEADER_SIZE) {
		const uint8_t *packet = pending->data + done;
		const bool swapped = load_32(packet, false) != MAGIC;
		const uint32_t content = load_32(packet + CONTENT_BITS, swapped) / 8;
		const uint32_t size = load_32(packet + PACKET_BITS, swapped) / 8;

		if (!has_magic(packet) || content < HEADER_SIZE || content > size ||
		    packet[SCHEMES] || packet[SCHEMES + 1])
			return damaged(failure, "one of its packets has a bad header");
		if (packet[MAJOR] == 2) {
			failure_set(failure, "its CTF 2 metadata is in packets");
			return METADATA_UNSUPPORTED;
		}
		if (size > pending->len - done)
			break;
		g_string_append_len(text, (const char *) packet + HEADER_SIZE,
				    content - HEADER_SIZE);
		done += size;
	}
	g_byte_array_remove_range(pending, 0, done);
	return pending->len ? METADATA_INCOMPLETE : METADATA_OK;
}

enum metadata_status envelope_unwrap(struct envelope *envelope, const uint8_t *bytes, size_t length,
				     GString *text, struct failure *failure)
{
	if (length > METADATA_SIZE_LIMIT - envelope->total)
		return damaged(failure, "it is larger than the limit of 32 MiB");
	envelope->total += length;
	if (!envelope->pending)
		envelope->pending = g_byte_array_new();

	GByteArray *pending = g_byte_array_append(envelope->pending, bytes, (guint) length);
	enum metadata_status status = METADATA_OK;

	if (envelope->form == ENVELOPE_UNKNOWN) {
		guint blanks = 0;

		while (blanks < pending->len && g_ascii_isspace(pending->data[blanks]))
			blanks++;
		if (g_byte_array_remove_range(pending, 0, blanks)->len < OPENING_SIZE)
			return METADATA_INCOMPLETE;
		if (has_magic(pending->data))
			envelope->form = ENVELOPE_PACKETS;
		else if (opens_text(pending->data))
			envelope->form = ENVELOPE_PLAIN;
		else
			return damaged(failure, "it does not begin as CTF does");
	}
	if (envelope->form == ENVELOPE_PACKETS)
		status = unwrap_packets(pending, text, failure);
	else
		g_string_append_len(text, (const char *) pending->data, pending->len);
	if (status == METADATA_OK)
		envelope_clear(envelope);
	return status;
}

void envelope_clear(struct envelope *envelope)
{
	g_clear_pointer(&envelope->pending, g_byte_array_unref);
}

/* Reads one byte past the limit at most, which is enough for the limit to be noticed. */
static GBytes *read_whole(int file)
{
	struct stat status;

	if (fstat(file, &status))
		return NULL;

	const size_t size = MIN((size_t) status.st_size, METADATA_SIZE_LIMIT + 1);
	g_autofree uint8_t *bytes = g_malloc(size + 1);
	const ssize_t length = read(file, bytes, size);

	return length < 0 ? NULL : g_bytes_new_take(g_steal_pointer(&bytes), (size_t) length);
}

GBytes *envelope_load(const char *directory, struct failure *failure)
{
	g_autofree char *path = g_build_filename(directory, "metadata", NULL);
	const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	GBytes *bytes = file < 0 ? NULL : read_whole(file);

	if (!bytes)
		failure_set(failure, "cannot read %s: %s; check the path and its permissions", path,
			    g_strerror(errno));
	if (file >= 0)
		close(file);
	return bytes;
}

enum metadata_status envelope_read(const char *directory, GString *text, struct failure *failure)
{
	g_autoptr(GBytes) bytes = envelope_load(directory, failure);
	struct envelope envelope = { 0 };

	if (!bytes)
		return METADATA_DAMAGED;

	const size_t size = g_bytes_get_size(bytes);
	const enum metadata_status status =
		size ? envelope_unwrap(&envelope, g_bytes_get_data(bytes, NULL), size, text,
				       failure)
		     : damaged(failure, "the file is empty");

	envelope_clear(&envelope);
	metadata_explain(status, directory, failure);
	return status;
}

void metadata_explain(enum metadata_status status, const char *origin, struct failure *failure)
{
	switch (status) {
	case METADATA_OK:
		break;
	case METADATA_UNSUPPORTED:
		failure_set(failure, "the native reader cannot read %s: %s", origin,
			    failure->message);
		break;
	case METADATA_INCOMPLETE:
	case METADATA_DAMAGED:
		failure_set(failure,
			    "the metadata of %s is damaged: %s; copy or record the trace again",
			    origin,
			    status == METADATA_DAMAGED ? failure->message : "it is truncated");
		break;
	}
}
