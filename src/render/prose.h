/* Records as text for a terminal. Each function appends whole lines. */
#pragma once

#include "src/alerts/record.h"
#include "src/util/json.h"

void prose_alert(GString *out, const struct record *record, bool colour);
/* The same for a record in an answer, which has come from another process. */
void prose_answered_alert(GString *out, const json_t *record);
void prose_summary(GString *out, const struct view *view);
