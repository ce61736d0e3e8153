/* Chooses what an alert's timeline shows. */
#ifndef SRC_OUTPUTS_INCIDENT_CAPTURE_H
#define SRC_OUTPUTS_INCIDENT_CAPTURE_H

#include "src/outputs/incident/timeline.h"
#include "src/session.h"

/* A firing alert, with the times of its record parsed. */
struct occasion {
	json_t *record;
	int64_t since, fired;
};

/* `period` is within the session's window. Adds the number of spans that it read to `*work`. */
struct timeline *capture_timeline(const struct session *session, const struct occasion *occasion,
				  struct period period, size_t *work);

#endif
