/* Chooses what an alert's timeline shows. */
#pragma once

#include "src/alerts/record.h"
#include "src/outputs/incident/timeline.h"

/* `period` is within the session's window. Adds the number of spans that it read to `*work`. */
struct timeline *capture_timeline(const struct view *view, const struct record *record,
				  struct period period, size_t *work);
