/* What `log` and `report` ask of a journal. */
#pragma once

#include "src/journal/journal.h"
#include "src/util/selector.h"

struct inquiry {
	int64_t from, to; /* in ns; `to` itself is outside */
	struct selector *host, *vm, *rule;
};
