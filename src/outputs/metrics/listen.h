/* --listen: serves /metrics and /healthz. */
#pragma once

#include "src/outputs/output.h"

struct listen_settings {
	char *address;
};

extern const struct output_kind listen_output;
