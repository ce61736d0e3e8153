/* What the fuzzers share. */
#pragma once

#include "live/source.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The user's own function events in shapes.tsdl. */
extern const struct call_events fuzz_calls;

/* Aborts unless a batch keeps a reader's promises. `newest` is an int64_t that starts at 0. */
void check_batch(void *newest, const struct event_batch *batch);
