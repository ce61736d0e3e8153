/* Settles each vCPU's `steal` at each tick, from the history of its waits. */
#ifndef PROVIDERS_EXPLAIN_STEAL_H
#define PROVIDERS_EXPLAIN_STEAL_H

#include "providers/vcpu.h"

/* Its state is the struct vcpus. */
extern const struct provider steal_provider;

#endif
