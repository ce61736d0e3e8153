/*
 * Reads a recording through src.ctf.fs. The streams are merged here: flt.utils.muxer scans every
 * one of them for each message, and gives up on packets whose times overlap.
 */
#include "live/babeltrace/graph.h"
#include "live/babeltrace/translator.h"
#include "live/ctf/identity.h"

#include <stdlib.h>
#include <string.h>

/* Also how long a recording must be for its progress to be worth a second look at its metadata. */
#define MESSAGES_PER_PROGRESS 65536

/* One stream, and its messages that have not been taken yet. */
struct lane {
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

/* The chunks of a rotated session have one UUID, and must be read as one trace. */
static void gather_traces(struct reading *reading, const struct job *job)
{
	g_autofree struct identity *known = g_new(struct identity, job->directory_count);
	GPtrArray *traces = reading->traces;

	for (size_t i = 0; i < job->directory_count; i++) {
		guint trace = 0;

		identity_read(job->directories[i], &known[traces->len]);
		while (trace < traces->len &&
		       !identity_same_trace(&known[trace], &known[traces->len]))
			trace++;
		if (trace == traces->len)
			g_ptr_array_add(traces, graph_parameters_new());
		graph_parameters_add_input(traces->pdata[trace], job->directories[i]);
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
	if (reading->first >= 0 && reading->last > reading->first)
		outbox_set_progress(reading->outbox,
				    (double) (time - reading->first) /
					    (double) (reading->last - reading->first));
}

static void lane_take(const struct reading *reading, struct lane *lane)
{
	translator_take(reading->translator, *lane->messages++, lane->time);
	lane->count--;
}

/* False at the end of the stream. */
static bool lane_fill(const struct reading *reading, struct lane *lane)
{
	if (lane->count)
		return true;

	const bt_message_iterator_next_status status =
		bt_message_iterator_next(lane->iterator, &lane->messages, &lane->count);

	if (status == BT_MESSAGE_ITERATOR_NEXT_STATUS_END)
		return false;
	if (status != BT_MESSAGE_ITERATOR_NEXT_STATUS_OK)
		fail(reading, DAMAGE_REMEDY);
	return true;
}

/* Goes on to the next message that has a time. False at the end of the stream. */
static bool lane_settle(const struct reading *reading, struct lane *lane)
{
	while (lane_fill(reading, lane)) {
		lane->time = translator_time(reading->translator, *lane->messages);
		if (lane->time != UNTIMED)
			return true;
		lane_take(reading, lane);
	}
	return false;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* Of lanes at their first message, in the order that every reader gives to simultaneous events. */
static int compare_lanes(const void *left, const void *right)
{
	static const uint8_t none[16];
	const struct lane *lanes[] = { left, right };
	const uint8_t *uuids[2];
	uint64_t classes[2], ids[2];

	for (size_t i = 0; i < 2; i++) {
		const bt_stream *stream =
			bt_message_stream_beginning_borrow_stream_const(*lanes[i]->messages);
		const uint8_t *uuid = bt_trace_get_uuid(bt_stream_borrow_trace_const(stream));

		uuids[i] = uuid ? uuid : none;
		classes[i] = bt_stream_class_get_id(bt_stream_borrow_class_const(stream));
		ids[i] = bt_stream_get_id(stream);
	}

	int order = memcmp(uuids[0], uuids[1], sizeof(none));

	if (!order)
		order = compare_numbers(classes[0], classes[1]);
	if (!order)
		order = compare_numbers(ids[0], ids[1]);
	return order ? order : compare_numbers(lanes[0]->rank, lanes[1]->rank);
}

/* Returns how many of the streams have anything to merge. */
static size_t open_lanes(const struct reading *reading, bt_message_iterator *const *iterators,
			 size_t iterator_count, struct lane *lanes)
{
	size_t begun = 0, settled = 0;

	for (size_t i = 0; i < iterator_count; i++) {
		lanes[begun] = (struct lane){ .rank = i, .iterator = iterators[i] };
		begun += lane_fill(reading, &lanes[begun]);
	}
	if (begun)
		qsort(lanes, begun, sizeof(*lanes), compare_lanes);
	for (size_t i = 0; i < begun; i++) {
		lanes[settled] = lanes[i];
		lanes[settled].rank = i;
		settled += lane_settle(reading, &lanes[settled]);
	}
	return settled;
}

static bool lane_precedes(const struct lane *a, const struct lane *b)
{
	return a->time != b->time ? a->time < b->time : a->rank < b->rank;
}

static void sift_down(struct lane *heap, size_t count, size_t at)
{
	const struct lane lane = heap[at];

	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		if (child + 1 < count && lane_precedes(&heap[child + 1], &heap[child]))
			child++;
		if (!lane_precedes(&heap[child], &lane))
			break;
		heap[at] = heap[child];
	}
	heap[at] = lane;
}

static void merge(void *context, bt_message_iterator *const *iterators, size_t iterator_count)
{
	struct reading *reading = context;
	g_autofree struct lane *heap = g_new(struct lane, iterator_count);
	size_t count = open_lanes(reading, iterators, iterator_count, heap);

	for (size_t i = count / 2; i-- > 0;)
		sift_down(heap, count, i);
	for (uint64_t taken = 1; count; taken++) {
		if (taken % MESSAGES_PER_PROGRESS == 0)
			update_progress(reading, heap->time);
		lane_take(reading, heap);
		if (!lane_settle(reading, heap))
			heap[0] = heap[--count];
		sift_down(heap, count, 0);
	}
}

void job_read_recording(const struct job *job, struct outbox *outbox)
{
	struct reading reading = {
		.outbox = outbox,
		.translator = translator_new(job, outbox),
		.graph = graph_new("fs", outbox),
		.traces = g_ptr_array_new(),
		.first = INT64_MAX,
	};

	gather_traces(&reading, job);
	for (guint i = 0; i < reading.traces->len; i++) {
		if (!graph_add_source(reading.graph, reading.traces->pdata[i]))
			fail(&reading, "if its files are readable, " DAMAGE_REMEDY);
	}
	if (!graph_run(reading.graph, merge, &reading))
		fail(&reading, DAMAGE_REMEDY);
}
