#include "live/ctf/metadata.h"

#include <string.h>

void metadata_init(struct metadata *metadata)
{
	*metadata = (struct metadata){
		.strings = g_string_chunk_new(4096),
		.types = g_ptr_array_new_with_free_func((GDestroyNotify) type_free),
		.streams = g_array_new(FALSE, FALSE, sizeof(struct stream_declaration)),
		.events = g_array_new(FALSE, FALSE, sizeof(struct event_declaration)),
	};
}

void metadata_clear(struct metadata *metadata)
{
	g_string_chunk_free(metadata->strings);
	g_ptr_array_unref(metadata->types);
	g_array_unref(metadata->streams);
	g_array_unref(metadata->events);
}

void uuid_from_text(const char *text, uint8_t uuid[16])
{
	uint8_t bytes[16] = { 0 };
	size_t digits = 0;

	for (; text && digits < 32 && (*text == '-' || g_ascii_isxdigit(*text)); text++) {
		if (*text == '-')
			continue;
		bytes[digits / 2] =
			(uint8_t) (bytes[digits / 2] << 4 | g_ascii_xdigit_value(*text));
		digits++;
	}
	if (digits < 32)
		memset(bytes, 0, sizeof(bytes));
	memcpy(uuid, bytes, sizeof(bytes));
}

const char *metadata_set_environment(struct metadata *metadata,
				     const struct trace_environment *environment)
{
	const char *tracer = environment->tracer_name;

	if (metadata->has_environment)
		return "it has several environments";
	if (g_strcmp0(tracer, "lttng-modules") != 0 && g_strcmp0(tracer, "lttng-ust") != 0)
		return "it was not written by lttng-modules or lttng-ust";
	metadata->has_environment = true;
	metadata->environment = *environment;
	return NULL;
}

const char *metadata_set_clock(struct metadata *metadata, uint64_t frequency, int64_t seconds,
			       int64_t cycles)
{
	int64_t offset;

	if (metadata->has_clock)
		return "it has several clocks";
	if (frequency != NS_PER_S)
		return "its clock does not count nanoseconds";
	if (__builtin_mul_overflow(seconds, NS_PER_S, &offset) ||
	    __builtin_add_overflow(offset, cycles, &offset) || offset <= -TIME_LIMIT ||
	    offset >= TIME_LIMIT)
		return "its clock's offset is out of range";
	metadata->has_clock = true;
	metadata->clock_offset = offset;
	return NULL;
}
