/* A timeline as the text of a file. Each loses detail until it is no longer than `limit` bytes. */
#pragma once

#include "src/outputs/incident/timeline.h"

void format_svg(GString *out, const struct timeline *timeline, size_t limit);

/* Chrome's trace-event JSON. It thins the timeline itself, so it has to come last. */
void format_trace_events(GString *out, struct timeline *timeline, size_t limit);
