/* Turns libbabeltrace2's messages into events in the outbox. */
#pragma once

#include "live/babeltrace/outbox.h"
#include "live/babeltrace/request.h"

#include <babeltrace2/babeltrace.h>

#define UNTIMED (-1)

struct translator;

/* It borrows both arguments, and lasts as long as the process. */
struct translator *translator_new(const struct read_request *request, struct outbox *outbox);

/* When a message happened, or UNTIMED if it has no place among those of other streams. */
int64_t translator_time(const struct translator *translator, const bt_message *message);

/* Takes the message's reference. `time` is its translator_time(). */
void translator_take(struct translator *translator, const bt_message *message, int64_t time);

/* How many streams have begun and not ended. */
size_t translator_open_streams(const struct translator *translator);
