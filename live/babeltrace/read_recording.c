/*
 * Reads a recording through src.ctf.fs. The streams are merged here: flt.utils.muxer scans every
 * one of them for each message, and gives up on packets whose times overlap.
 */
#include "live/babeltrace/graph.h"
#include "live/babeltrace/read.h"
#include "live/babeltrace/translator.h"
#include "live/babeltrace/version.h"
#include "live/ctf/envelope.h"
#include "live/ctf/identity.h"

#include <stdlib.h>
#include <string.h>

/* Also how long a recording must be for its progress to be worth a second look at its metadata. */
#define MESSAGES_PER_PROGRESS 65536

/* One stream, and its messages that have not been taken yet. */
struct cursor {
	int64_t time; /* of messages[0] */
	size_t rank;  /* breaks ties */
	bt_message_iterator *iterator;
	bt_message_array_const messages;
	uint64_t count;
};

struct reading {
	struct outbox *outbox;
	struct translator *translator;
	struct graph *graph;
	GPtrArray *traces;   /* bt_value *: the parameters of each source */
	int64_t first, last; /* the times that it spans */
	bool knows_span;
};

static _Noreturn void fail(const struct reading *reading, const char *remedy)
{
	const char *cause = graph_take_error().cause;

	/* The metadata parser logs its reasons, and leaves none in the error. */
	if (g_str_has_prefix(cause, "cannot create trace for"))
		outbox_fail(reading->outbox, SOURCE_BROKEN,
			    "libbabeltrace2 cannot parse the metadata, so the trace is damaged; "
			    "copy or record it again");
	outbox_fail(reading->outbox, SOURCE_BROKEN, "libbabeltrace2 says \"%s\"; %s", cause,
		    remedy);
}

static const bt_value *entry_of(const bt_value *map, const char *key)
{
	return map && bt_value_is_map(map) ? bt_value_map_borrow_entry_value_const(map, key) : NULL;
}

/* The library would call these damaged. */
static void refuse_by_opening(const struct reading *reading, const char *directory)
{
	struct failure ignored;
	g_autoptr(GBytes) metadata = envelope_load(directory, &ignored);
	size_t size = 0;
	const char *bytes = metadata ? g_bytes_get_data(metadata, &size) : NULL;

	if (size && *bytes == CTF_2_SEPARATOR && !MIP_VERSION)
		outbox_fail(reading->outbox, SOURCE_REFUSED,
			    "it is in CTF 2, which libbabeltrace2 2.0 does not know; "
			    "build schedwatch with Babeltrace 2.1 or later, or use the native "
			    "reader if LTTng wrote it");
	if (size > 4 && !memcmp(bytes, "type", 4))
		outbox_fail(
			reading->outbox, SOURCE_REFUSED,
			"its metadata lacks the first line '/* CTF 1.8 */', as from LTTng 2.14.0; "
			"add that, or use the native reader");
}

/* The chunks of a rotated session must be read as one trace. */
static void gather_traces(struct reading *reading, char *const *directories, size_t count)
{
	g_autofree size_t *leaders = identity_find_leaders(directories, count);
	g_autoptr(GPtrArray) by_leader = g_ptr_array_new();

	g_ptr_array_set_size(by_leader, (gint) count);
	for (size_t i = 0; i < count; i++) {
		void **trace = &by_leader->pdata[leaders[i]];

		refuse_by_opening(reading, directories[i]);
		if (!*trace) {
			*trace = graph_parameters_new();
			g_ptr_array_add(reading->traces, *trace);
		}
		graph_parameters_add_input(*trace, directories[i]);
	}
}

static void widen_span(struct reading *reading, const bt_value *trace)
{
	const bt_value *streams = entry_of(trace, "stream-infos");

	for (uint64_t i = 0; streams && i < bt_value_array_get_length(streams); i++) {
		const bt_value *range = entry_of(
			bt_value_array_borrow_element_by_index_const(streams, i), "range-ns");

		if (!range)
			continue;
		reading->first =
			MIN(reading->first, bt_value_integer_signed_get(entry_of(range, "begin")));
		reading->last =
			MAX(reading->last, bt_value_integer_signed_get(entry_of(range, "end")));
	}
}

static void update_progress(struct reading *reading, int64_t time)
{
	for (guint i = 0; !reading->knows_span && i < reading->traces->len; i++) {
		const bt_value *answer = graph_query(reading->graph, "babeltrace.trace-infos",
						     reading->traces->pdata[i]);

		if (answer && bt_value_array_get_length(answer))
			widen_span(reading,
				   bt_value_array_borrow_element_by_index_const(answer, 0));
		bt_value_put_ref(answer);
	}
	reading->knows_span = true;
	if (reading->first < 0 || reading->last <= reading->first)
		return;

	const double done =
		(double) (time - reading->first) / (double) (reading->last - reading->first);
	float *progress = &reading->outbox->header.progress;

	*progress = (float) CLAMP(done, *progress, 1);
}

static void cursor_take(const struct reading *reading, struct cursor *cursor)
{
	translator_take(reading->translator, *cursor->messages++, cursor->time);
	cursor->count--;
}

/* False at the end of the stream. */
static bool cursor_fill(const struct reading *reading, struct cursor *cursor)
{
	if (cursor->count)
		return true;

	const bt_message_iterator_next_status status =
		bt_message_iterator_next(cursor->iterator, &cursor->messages, &cursor->count);

	if (status == BT_MESSAGE_ITERATOR_NEXT_STATUS_END)
		return false;
	if (status != BT_MESSAGE_ITERATOR_NEXT_STATUS_OK)
		fail(reading, DAMAGE_REMEDY);
	return true;
}

/* Goes on to the next message that has a time. False at the end of the stream. */
static bool cursor_settle(const struct reading *reading, struct cursor *cursor)
{
	while (cursor_fill(reading, cursor)) {
		cursor->time = translator_time(reading->translator, *cursor->messages);
		if (cursor->time != UNTIMED)
			return true;
		cursor_take(reading, cursor);
	}
	return false;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* Of cursors at their first message, in the order that every reader gives to simultaneous events.
 */
static int compare_cursors(const void *left, const void *right)
{
	const struct cursor *cursors[] = { left, right };
	uint8_t uuids[2][16];
	uint64_t classes[2], ids[2];

	for (size_t i = 0; i < 2; i++) {
		const bt_stream *stream =
			bt_message_stream_beginning_borrow_stream_const(*cursors[i]->messages);

		version_trace_uuid(bt_stream_borrow_trace_const(stream), uuids[i]);
		classes[i] = bt_stream_class_get_id(bt_stream_borrow_class_const(stream));
		ids[i] = bt_stream_get_id(stream);
	}

	int order = memcmp(uuids[0], uuids[1], sizeof(*uuids));

	if (!order)
		order = compare_numbers(classes[0], classes[1]);
	if (!order)
		order = compare_numbers(ids[0], ids[1]);
	return order ? order : compare_numbers(cursors[0]->rank, cursors[1]->rank);
}

/* Returns how many of the streams have anything to merge. */
static size_t open_cursors(const struct reading *reading, bt_message_iterator *const *iterators,
			   size_t iterator_count, struct cursor *cursors)
{
	size_t begun = 0, settled = 0;

	for (size_t i = 0; i < iterator_count; i++) {
		cursors[begun] = (struct cursor){ .rank = i, .iterator = iterators[i] };
		begun += cursor_fill(reading, &cursors[begun]);
	}
	if (begun)
		qsort(cursors, begun, sizeof(*cursors), compare_cursors);
	for (size_t i = 0; i < begun; i++) {
		cursors[settled] = cursors[i];
		cursors[settled].rank = i;
		settled += cursor_settle(reading, &cursors[settled]);
	}
	return settled;
}

static bool cursor_precedes(const struct cursor *a, const struct cursor *b)
{
	return a->time != b->time ? a->time < b->time : a->rank < b->rank;
}

static void sift_down(struct cursor *heap, size_t count, size_t at)
{
	const struct cursor cursor = heap[at];

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		if (child + 1 < count && cursor_precedes(&heap[child + 1], &heap[child]))
			child++;
		if (!cursor_precedes(&heap[child], &cursor))
			break;
		heap[at] = heap[child];
	}
	heap[at] = cursor;
}

static void merge(void *context, bt_message_iterator *const *iterators, size_t iterator_count)
{
	struct reading *reading = context;
	g_autofree struct cursor *heap = g_new(struct cursor, iterator_count);
	size_t count = open_cursors(reading, iterators, iterator_count, heap);

	for (size_t i = count / 2; i-- > 0;)
		sift_down(heap, count, i);
	for (uint64_t taken = 1; count; taken++) {
		if (taken % MESSAGES_PER_PROGRESS == 0)
			update_progress(reading, heap->time);
		cursor_take(reading, heap);
		if (!cursor_settle(reading, heap))
			heap[0] = heap[--count];
		sift_down(heap, count, 0);
	}
}

void read_recording(const struct read_request *request, char *const *directories, size_t count,
		    struct outbox *outbox)
{
	struct reading reading = {
		.outbox = outbox,
		.translator = translator_new(request, outbox),
		.graph = graph_new("fs", outbox),
		.traces = g_ptr_array_new(),
		.first = INT64_MAX,
	};

	gather_traces(&reading, directories, count);
	for (guint i = 0; i < reading.traces->len; i++) {
		if (!graph_add_source(reading.graph, reading.traces->pdata[i]))
			fail(&reading, "if its files are readable, " DAMAGE_REMEDY);
	}
	if (!graph_run(reading.graph, merge, &reading))
		fail(&reading, DAMAGE_REMEDY);
}
