/* The small pictures of a report's page, as inline SVG. */
#pragma once

#include "src/util/json.h"

/* A series' stolen time as bars, of which `peak` ns is the highest. */
void chart_stolen(GString *out, const json_t *series, int64_t peak, const char *colour);
/* The most that was stolen in any point of the list's series. */
int64_t chart_peak(const json_t *list);
/* Its busy share, from 0 to 100%. What was not watched stays empty. */
void chart_busy(GString *out, const json_t *series);
/* A bar for each of a host's CPUs, in the order of their numbers. */
void chart_cpus(GString *out, const json_t *cpus);
