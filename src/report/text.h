/* A report in words. */
#pragma once

#include "src/util/json.h"

/* "2026-12-21 00:00 to 2026-12-28 00:00 CET", in local time. For g_free(). */
char *report_range(const json_t *report);
/* Who suffered most, from whom, and where there is room: printable sentences, for g_free(). */
char *report_advice(const json_t *report);
/* "1 (100%), 2 (54%)". For g_free(). */
char *report_cpus(const json_t *cpus);

void report_as_text(GString *out, const json_t *report);
