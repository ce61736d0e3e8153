/* Turns the probes' records into events. It keeps no state, and does no I/O. */
#pragma once

#include "live/recorder/record.h"
#include "providers/event.h"

#include <glib.h>

/* What the probes give: the scheduler's events with stacks, and those of the other `topics`. */
event_set record_event_kinds(unsigned topics);

/* In bytes; 0 if there is no such kind. */
size_t record_size(const struct record_head *record);

/*
 * `record` is whole, and was written on `cpu`. `clock_offset` takes its time to the epoch. Text is
 * appended to `text`, with no terminator.
 */
void record_decode(const struct record_head *record, int32_t cpu, int64_t clock_offset,
		   struct event *event, GString *text);
