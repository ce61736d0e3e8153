/* Adds up each CPU's `spent`, for those who have that interest. Its state is the struct sched. */
#pragma once

#include "providers/provider.h"

extern const struct provider busy_provider;
