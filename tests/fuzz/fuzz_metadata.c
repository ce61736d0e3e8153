/* The input is metadata. Given whole or in two pieces, it must come to the same. */
#include "live/ctf/trace.h"
#include "tests/fuzz/check.h"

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
	trace_free(whole);
	trace_free(pieces);
	return 0;
}
