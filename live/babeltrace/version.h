/* What differs between libbabeltrace2 2.0, and 2.1 with version 1 of its message protocol (MIP). */
#pragma once

#include <babeltrace2/babeltrace.h>

/* CTF 2 needs MIP 1. The library aborts on a call that belongs to the other version. */
#if __has_include(<babeltrace2/trace-ir/field-location.h>)
#define MIP_VERSION 1
#else
#define MIP_VERSION 0
#endif

/* Each gives zeroes if there is none. */
void version_trace_uuid(const bt_trace *trace, uint8_t uuid[16]);
void version_clock_uuid(const bt_clock_class *clock, uint8_t uuid[16]);
