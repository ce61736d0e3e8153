/* Records on stdout, and a log on stderr that cannot stall a watcher. */
#pragma once

#include "src/outputs/output.h"

extern const struct output_kind print_output;

/* Whether stdout takes JSON: as --format says, or else unless it is a terminal. */
bool print_wants_json(const struct settings *settings);
