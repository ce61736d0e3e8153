/* Records as text for a terminal. Each function appends whole lines. */
#ifndef SRC_OUTPUTS_PROSE_H
#define SRC_OUTPUTS_PROSE_H

#include "src/util/json.h"

void prose_alert(GString *out, const json_t *record, bool colour);
void prose_summary(GString *out, const json_t *record);

#endif
