#include "live/relay/viewer/inbox.h"

#include <string.h>
#include <sys/uio.h>

/* The most replies in one read. */
#define READ_COUNT_LIMIT 256
/* An index fits, and nearly every reply but a packet is one. */
#define SMALL_REPLY_SIZE 64

struct slot {
	struct viewer_request request;
	size_t length, size; /* the bytes that have come, and those that there is room for */
	GByteArray *large;   /* NULL while they fit `small` */
	uint8_t small[SMALL_REPLY_SIZE];
};

struct inbox {
	GArray *slots; /* as many as are `taken`, then those that are owed */
	guint taken;
	struct slot given; /* the last to be taken, where no new slot can move it */
	size_t lacking;	   /* the room in those that are owed */
	uint32_t minor;	   /* the relay's version, once it has told */
	/* Bytes that were read into the wrong slots, or NULL. They go before the socket's. */
	GByteArray *strays;
	size_t strays_used;
};

static struct slot *slot_at(const struct inbox *self, guint index)
{
	return &g_array_index(self->slots, struct slot, index);
}

static uint8_t *bytes_of(struct slot *slot)
{
	return slot->large ? slot->large->data : slot->small;
}

static void release_buffer(struct slot *slot)
{
	g_clear_pointer(&slot->large, g_byte_array_unref);
}

struct inbox *inbox_new(void)
{
	struct inbox *self = g_new0(struct inbox, 1);

	self->slots = g_array_new(FALSE, FALSE, sizeof(struct slot));
	return self;
}

void inbox_free(struct inbox *self)
{
	release_buffer(&self->given);
	for (guint i = self->taken; i < self->slots->len; i++)
		release_buffer(slot_at(self, i));
	g_array_unref(self->slots);
	g_clear_pointer(&self->strays, g_byte_array_unref);
	g_free(self);
}

static void enlarge(struct inbox *self, struct slot *slot, size_t size)
{
	self->lacking += size - slot->size;
	slot->size = size;
	if (slot->large) {
		g_byte_array_set_size(slot->large, (guint) size);
	} else if (size > sizeof(slot->small)) {
		/* An array that grew would round its size up to a power of two. */
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the array takes it over */
		slot->large = g_byte_array_new_take(g_malloc(size), size);
		memcpy(slot->large->data, slot->small, slot->length);
	}
}

void inbox_expect(struct inbox *self, const struct viewer_request *request)
{
	g_array_append_vals(self->slots, &(struct slot){ .request = *request }, 1);
	enlarge(self, slot_at(self, self->slots->len - 1), viewer_expected_size(request));
}

size_t inbox_count(const struct inbox *self)
{
	return self->slots->len - self->taken;
}

size_t inbox_lacking(const struct inbox *self)
{
	return self->lacking;
}

static void add_strays(struct inbox *self, const uint8_t *bytes, size_t length)
{
	if (!self->strays)
		self->strays = g_byte_array_new();
	g_byte_array_append(self->strays, bytes, (guint) length);
}

ssize_t inbox_read(struct inbox *self, int socket, bool *filled)
{
	const guint count = (guint) MIN(inbox_count(self), READ_COUNT_LIMIT);
	struct iovec parts[READ_COUNT_LIMIT];
	uint8_t unasked;
	size_t room = 0;

	parts[0] = (struct iovec){ &unasked, sizeof(unasked) };
	for (guint i = 0; i < count; i++) {
		struct slot *slot = slot_at(self, self->taken + i);

		parts[i] =
			(struct iovec){ bytes_of(slot) + slot->length, slot->size - slot->length };
		room += parts[i].iov_len;
	}

	const ssize_t result = readv(socket, parts, (int) MAX(count, 1));
	size_t left = (size_t) MAX(result, 0);

	*filled = left >= room;
	for (guint i = 0; left && i < count; i++) {
		const size_t length = MIN(left, parts[i].iov_len);

		slot_at(self, self->taken + i)->length += length;
		self->lacking -= length;
		left -= length;
	}
	if (left)
		add_strays(self, &unasked, left);
	return result;
}

/* Takes back all that was read after that many bytes of the oldest reply. */
static void gather_strays(struct inbox *self, size_t kept)
{
	for (guint i = self->taken; i < self->slots->len && slot_at(self, i)->length; i++) {
		struct slot *slot = slot_at(self, i);

		if (slot->length > kept)
			add_strays(self, bytes_of(slot) + kept, slot->length - kept);
		self->lacking += slot->length - kept;
		slot->length = kept;
		kept = 0;
	}
}

/* Brings a slot as near to `length` as the strays allow. */
static void place_strays(struct inbox *self, struct slot *slot, size_t length)
{
	const size_t count = MIN(length - slot->length, self->strays->len - self->strays_used);

	memcpy(bytes_of(slot) + slot->length, self->strays->data + self->strays_used, count);
	slot->length += count;
	self->lacking -= count;
	self->strays_used += count;
	if (self->strays_used == self->strays->len) {
		g_clear_pointer(&self->strays, g_byte_array_unref);
		self->strays_used = 0;
	}
}

static enum inbox_status complete(struct inbox *self, struct slot *slot, struct viewer_reply *reply)
{
	for (;;) {
		const size_t size =
			viewer_parse(&slot->request, bytes_of(slot), slot->length, reply);

		if (!size)
			return INBOX_NONSENSE;
		if (size <= slot->length) {
			if (size < slot->size)
				gather_strays(self, size);
			return INBOX_REPLY;
		}
		if (size > slot->size) {
			gather_strays(self, slot->length);
			enlarge(self, slot, size);
		}
		if (!self->strays)
			return INBOX_WAITING;
		place_strays(self, slot, size);
	}
}

enum inbox_status inbox_take(struct inbox *self, struct viewer_request *request,
			     struct viewer_reply *reply)
{
	enum inbox_status status = self->strays ? INBOX_NONSENSE : INBOX_WAITING;
	struct slot *slot = inbox_count(self) ? slot_at(self, self->taken) : NULL;

	release_buffer(&self->given);
	if (slot) {
		slot->request.minor = self->minor;
		status = complete(self, slot, reply);
	}
	if (status != INBOX_REPLY) {
		g_array_remove_range(self->slots, 0, self->taken);
		self->taken = 0;
		return status;
	}
	self->given = *slot;
	*request = slot->request;
	reply->data = bytes_of(&self->given) + (reply->data - bytes_of(slot));
	reply->buffer = slot->large;
	self->minor = reply->minor;
	self->lacking -= slot->size - slot->length;
	self->taken++;
	return INBOX_REPLY;
}
