/* The input is metadata. Given whole, in two pieces or for an outline, it must come to the same. */
#include "live/ctf/trace.h"
#include "tests/fuzz/check.h"

/* `full` is NULL unless the whole of it could be read. */
static void read_outline(const uint8_t *data, size_t size, const struct metadata *full)
{
	struct envelope envelope = { 0 };
	struct metadata outline;
	struct parser parser;
	struct failure failure;

	metadata_init(&outline);
	outline.outline = true;
	parser_init(&parser);
	envelope_unwrap(&envelope, data, size, parser.unparsed, &failure);
	parser_run(&parser, &outline, &failure);
	if (full && full->streams->len)
		g_assert(!g_strcmp0(outline.host, full->host) &&
			 outline.clock_offset == full->clock_offset);
	parser_clear(&parser);
	metadata_clear(&outline);
	envelope_clear(&envelope);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct trace *whole = trace_new(&fuzz_calls), *pieces = trace_new(&fuzz_calls);
	const size_t cut = size ? (size_t) data[size / 2] * 131 % size : 0;
	struct failure failure;

	const enum metadata_status expected = trace_add_metadata(whole, data, size, &failure);
	enum metadata_status status = trace_add_metadata(pieces, data, cut, &failure);

	if (status <= METADATA_INCOMPLETE)
		status = trace_add_metadata(pieces, data + cut, size - cut, &failure);
	if (expected == METADATA_OK) {
		g_assert(status == METADATA_OK);
		g_assert(pieces->info.event_kinds == whole->info.event_kinds);
		g_assert(pieces->metadata.events->len == whole->metadata.events->len);
	}
	read_outline(data, size, expected == METADATA_OK ? &whole->metadata : NULL);
	trace_free(whole);
	trace_free(pieces);
	return 0;
}
