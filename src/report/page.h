/* A report as one HTML page, which loads nothing and has no script. */
#pragma once

#include "src/util/json.h"

/* The report has to be charted. */
void report_as_page(GString *out, const json_t *report);
