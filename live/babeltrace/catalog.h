/* One trace's event classes, each resolved once to the fields that make a struct event. */
#pragma once

#include "live/babeltrace/outbox.h"

#include <babeltrace2/babeltrace.h>

struct catalog;

/* For the trace that `stream` belongs to. `calls` and `outbox` are borrowed. */
struct catalog *catalog_new(const bt_stream *stream, const struct call_events *calls,
			    struct outbox *outbox);
void catalog_free(struct catalog *catalog);

bool catalog_is_user_space(const struct catalog *catalog);

/* Whether schedwatch wrote the trace. */
bool catalog_is_own(const struct catalog *catalog);

/* Whether its buffers are one program's, and go when that exits. */
bool catalog_is_per_process(const struct catalog *catalog);

/* Takes in classes that are new since the last call, and describes the trace if that is news. */
void catalog_refresh(struct catalog *catalog);

/* Adds the event to the outbox. False if its class has no use. */
bool catalog_translate(const struct catalog *catalog, const bt_event *source, int32_t cpu);

/* The `cpu_id` of a packet, or ID_UNKNOWN. */
int32_t catalog_packet_cpu(const bt_packet *packet);
