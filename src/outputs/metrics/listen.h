/* --listen: serves /metrics and /healthz. */
#ifndef SRC_OUTPUTS_METRICS_LISTEN_H
#define SRC_OUTPUTS_METRICS_LISTEN_H

#include "src/outputs/output.h"

struct listen_settings {
	char *address;
};

extern const struct output_kind listen_output;

#endif
