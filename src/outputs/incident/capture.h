/* Chooses what an alert's timeline shows. */
#pragma once

#include "src/alerts/record.h"
#include "src/outputs/incident/timeline.h"

/* `period` is within the session's window. Adds the number of spans that it read to `*work`. */
struct timeline *capture_timeline(const struct view *view, const struct record *record,
				  struct period period, size_t *work);

/*
 * The same for a range with no alert. The evidence gives the subject, if there is one, with its
 * blame and its causes. `fellows` are further threads to show as victims.
 */
struct timeline *capture_range(const struct view *view, const struct evidence *evidence,
			       const GPtrArray *fellows, const char *summary, struct period period);
