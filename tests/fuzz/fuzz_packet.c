/* The input is plain metadata, a zero byte, and a stream file, which is read to its end. */
#include "live/files/file_stream.h"
#include "tests/fuzz/check.h"

#include <sys/mman.h>
#include <unistd.h>

/* Small, so that events often straddle the end of a window. */
#define READ_SIZE 600

static void read_stream(struct trace *trace, const char *path, size_t size)
{
	struct file_pool pool = { .read_size = READ_SIZE, .descriptor_limit = 1 };
	struct trace_file *file = trace_file_survey(path, size, trace, &pool);
	struct file_stream *stream = file_stream_new(&file, 1, &pool, file->first.begin);
	struct lane *lane = &stream->stream.lane;
	struct merge merge = { 0 };
	struct event_batch batch;
	int64_t newest = 0;

	merge_set_lanes(&merge, &lane, 1);
	for (enum merge_status status = MERGE_MORE; status != MERGE_FINISHED;) {
		status = merge_run(&merge);
		g_assert(status != MERGE_STARVED);
		if (merge_take(&merge, &batch))
			check_batch(&newest, &batch);
	}
	merge_clear(&merge);
	file_stream_free(stream);
	trace_file_free(file);
}

static void read_bytes(struct trace *trace, const uint8_t *bytes, size_t size)
{
	const int descriptor = memfd_create("stream", 0);
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", descriptor);
	const ssize_t written = write(descriptor, bytes, size);

	g_assert(written == (ssize_t) size);
	read_stream(trace, path, size);
	close(descriptor);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const size_t length = strnlen((const char *) data, size);
	struct trace *trace = trace_new(&fuzz_calls);
	struct failure failure;

	if (length < size && trace_add_metadata(trace, data, length, &failure) == METADATA_OK)
		read_bytes(trace, data + length + 1, size - length - 1);
	trace_free(trace);
	return 0;
}
