/* The index that LTTng writes for a stream's file, as index/NAME.idx. All of it is big-endian. */
#pragma once

#include <stdint.h>

#define INDEX_MAGIC 0xc1f1dcc1

/* One entry for each packet follows it. */
struct index_header {
	uint32_t magic, major, minor, entry_size;
};
