#include "live/ctf/metadata.h"

#include <string.h>

void metadata_init(struct metadata *metadata)
{
	*metadata = (struct metadata){
		.strings = g_string_chunk_new(4096),
		.types = g_ptr_array_new_with_free_func((GDestroyNotify) type_free),
		.clock.frequency = NS_PER_S,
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

void metadata_set_entry(struct metadata *metadata, const char *key, const char *text,
			int64_t number)
{
	struct trace_environment *environment = &metadata->environment;
	const struct {
		const char *key;
		const char **text;
		int64_t *number;
	} entries[] = {
		{ "hostname", &metadata->host, NULL },
		{ "host", metadata->host ? NULL : &metadata->host, NULL }, /* perf's */
		{ "trace_name", &metadata->session, NULL },
		{ "domain", &environment->domain, NULL },
		{ "tracer_name", &environment->tracer_name, NULL },
		{ "kernel_release", &environment->kernel_release, NULL },
		{ "trace_creation_datetime", &environment->trace_creation_datetime, NULL },
		{ "product_uuid", &environment->product_uuid, NULL },
		{ "schedwatch_version", &environment->schedwatch_version, NULL },
		{ "tracer_major", NULL, &environment->tracer_major },
		{ "tracer_minor", NULL, &environment->tracer_minor },
		{ "tracer_patchlevel", NULL, &environment->tracer_patchlevel },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(entries); i++) {
		if (strcmp(key, entries[i].key) != 0)
			continue;
		if (entries[i].text && text)
			*entries[i].text = g_string_chunk_insert_const(metadata->strings, text);
		if (entries[i].number)
			*entries[i].number = number;
	}
}

const char *metadata_end_environment(struct metadata *metadata)
{
	const char *tracer = metadata->environment.tracer_name;

	if (metadata->has_environment)
		return "it has several environments";
	metadata->has_environment = true;
	if (g_strcmp0(tracer, "lttng-modules") != 0 && g_strcmp0(tracer, "lttng-ust") != 0 &&
	    g_strcmp0(tracer, OWN_TRACER) != 0)
		return "it was not written by lttng-modules or lttng-ust";
	return NULL;
}

const char *metadata_set_clock(struct metadata *metadata, struct clock_declaration clock,
			       const char *uuid)
{
	int64_t offset;

	if (metadata->has_clock)
		return "it has several clocks";
	metadata->has_clock = true;
	metadata->clock = clock;
	uuid_from_text(uuid, metadata->clock_uuid);
	if (clock.frequency != NS_PER_S)
		return "its clock does not count nanoseconds";
	if (__builtin_mul_overflow(clock.seconds, NS_PER_S, &offset) ||
	    __builtin_add_overflow(offset, clock.cycles, &offset) || offset <= -TIME_LIMIT ||
	    offset >= TIME_LIMIT)
		return "its clock's offset is out of range";
	metadata->clock_offset = offset;
	return NULL;
}

const char *metadata_add_stream(struct metadata *metadata, const struct stream_declaration *stream)
{
	if (!metadata->has_trace || !metadata->has_environment || !metadata->has_clock)
		return "it declares no trace, environment or clock before its streams";
	g_array_append_vals(metadata->streams, stream, 1);
	return NULL;
}

const char *metadata_add_type(struct metadata *metadata, struct type *type)
{
	g_ptr_array_add(metadata->types, type);
	if (metadata->types->len > TYPE_COUNT_LIMIT)
		return "it declares over " G_STRINGIFY(TYPE_COUNT_LIMIT) " types";
	return NULL;
}
