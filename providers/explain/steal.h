/* Settles each vCPU's `steal` at each tick, from the history of its waits. */
#pragma once

#include "providers/vcpu.h"

/* Its state is the struct vcpus. */
extern const struct provider steal_provider;
