#include "live/babeltrace/version.h"

#include "live/ctf/metadata.h"

#include <string.h>

#if MIP_VERSION

void version_trace_uuid(const bt_trace *trace, uint8_t uuid[16])
{
	uuid_from_text(bt_trace_get_uid(trace), uuid);
}

void version_clock_uuid(const bt_clock_class *clock, uint8_t uuid[16])
{
	uuid_from_text(bt_clock_class_get_uid(clock), uuid);
}

#else

static void copy_uuid(bt_uuid from, uint8_t uuid[16])
{
	static const uint8_t none[16];

	memcpy(uuid, from ? from : none, sizeof(none));
}

void version_trace_uuid(const bt_trace *trace, uint8_t uuid[16])
{
	copy_uuid(bt_trace_get_uuid(trace), uuid);
}

void version_clock_uuid(const bt_clock_class *clock, uint8_t uuid[16])
{
	copy_uuid(bt_clock_class_get_uuid(clock), uuid);
}

#endif
