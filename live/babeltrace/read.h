/* In the child. Each returns once all has been read, and ends the process on a failure. */
#pragma once

#include "live/babeltrace/outbox.h"
#include "live/babeltrace/request.h"

void read_recording(const struct read_request *request, char *const *directories, size_t count,
		    struct outbox *outbox);
void read_live(const struct read_request *request, const char *url, struct outbox *outbox);
