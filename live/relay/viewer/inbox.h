/*
 * The replies that a relay owes. Each is read straight into a buffer of the size that it should
 * have, which its taker may keep. Only what follows a reply of another size has to be moved.
 */
#pragma once

#include "live/relay/viewer/protocol.h"

#include <sys/types.h>

enum inbox_status {
	INBOX_WAITING,
	INBOX_REPLY,
	INBOX_NONSENSE, /* no relay would send this */
};

struct inbox;

struct inbox *inbox_new(void);
void inbox_free(struct inbox *self);

/* The reply to this request comes after all that are owed. */
void inbox_expect(struct inbox *self, const struct viewer_request *request);

/* The replies that are owed, and the bytes that they are expected to lack. */
size_t inbox_count(const struct inbox *self);
size_t inbox_lacking(const struct inbox *self);

/*
 * Reads once, and returns as read() does. Sets `filled` if it had no room for more. Call it only
 * while inbox_take() is waiting.
 */
ssize_t inbox_read(struct inbox *self, int socket, bool *filled);

/* Gives the oldest reply once it is whole, and its request. It lasts until the next take. */
enum inbox_status inbox_take(struct inbox *self, struct viewer_request *request,
			     struct viewer_reply *reply);
