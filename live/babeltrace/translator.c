#include "live/babeltrace/translator.h"

#include "live/babeltrace/catalog.h"

struct loss {
	const bt_stream *stream;
	enum loss_cause cause;
	int64_t begin, end; /* UNTIMED if packets have no times */
	uint64_t count;	    /* 0 if unknown */
};

struct stream_state {
	struct catalog *catalog; /* shared by the streams of a trace */
	int32_t cpu;
	bool had_packet, had_event;
	int64_t packet_end; /* of the last one; UNTIMED if packets have no times */
	/* In a recording, the losses that wait for the packet that told of them. */
	struct loss losses[2];
	size_t loss_count;
};

struct translator {
	const struct call_events *calls;
	struct outbox *outbox;
	bool live;
	GHashTable *catalogs; /* const bt_trace * to struct catalog */
	GHashTable *streams;  /* const bt_stream * to struct stream_state */
	size_t leading;	      /* those of them that have had a packet, less the inventory's */
};

struct translator *translator_new(const struct read_request *request, struct outbox *outbox)
{
	struct translator *translator = g_new(struct translator, 1);

	*translator = (struct translator){
		.calls = &request->calls,
		.outbox = outbox,
		.live = request->live,
		.catalogs = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify) catalog_free),
		.streams = g_hash_table_new_full(NULL, NULL, NULL, g_free),
	};
	return translator;
}

size_t translator_open_streams(const struct translator *translator)
{
	return g_hash_table_size(translator->streams);
}

/* UNTIMED if there is no snapshot, or it is out of range. */
static int64_t time_of(const bt_clock_snapshot *snapshot)
{
	int64_t time;

	if (!snapshot)
		return UNTIMED;
	if (bt_clock_snapshot_get_ns_from_origin(snapshot, &time) !=
	    BT_CLOCK_SNAPSHOT_GET_NS_FROM_ORIGIN_STATUS_OK) {
		bt_current_thread_clear_error();
		return UNTIMED;
	}
	return time >= 0 && time < TIME_LIMIT ? time : UNTIMED;
}

static const bt_stream_class *class_of(const bt_packet *packet)
{
	return bt_stream_borrow_class_const(bt_packet_borrow_stream_const(packet));
}

static struct stream_state *find_stream(const struct translator *translator,
					const bt_stream *source)
{
	return g_hash_table_lookup(translator->streams, source);
}

/* The snapshot at which a message says how far its stream has come, or NULL. */
static const bt_clock_snapshot *snapshot_of(const bt_message *message)
{
	switch (bt_message_get_type(message)) {
	case BT_MESSAGE_TYPE_EVENT:
		return bt_message_event_borrow_default_clock_snapshot_const(message);
	case BT_MESSAGE_TYPE_MESSAGE_ITERATOR_INACTIVITY:
		return bt_message_message_iterator_inactivity_borrow_clock_snapshot_const(message);
	case BT_MESSAGE_TYPE_PACKET_BEGINNING:
		if (!bt_stream_class_packets_have_beginning_default_clock_snapshot(
			    class_of(bt_message_packet_beginning_borrow_packet_const(message))))
			return NULL;
		return bt_message_packet_beginning_borrow_default_clock_snapshot_const(message);
	case BT_MESSAGE_TYPE_PACKET_END:
		if (!bt_stream_class_packets_have_end_default_clock_snapshot(
			    class_of(bt_message_packet_end_borrow_packet_const(message))))
			return NULL;
		return bt_message_packet_end_borrow_default_clock_snapshot_const(message);
	default:
		return NULL;
	}
}

/* Old tracers end a packet after the next one's first events, so ends have no place in a merge. */
int64_t translator_time(const struct translator *translator, const bt_message *message)
{
	const bt_message_type type = bt_message_get_type(message);

	if (type == BT_MESSAGE_TYPE_PACKET_END && !translator->live)
		return UNTIMED;

	const int64_t time = time_of(snapshot_of(message));

	if (type != BT_MESSAGE_TYPE_PACKET_BEGINNING || translator->live)
		return time;

	const struct stream_state *stream = find_stream(
		translator, bt_packet_borrow_stream_const(
				    bt_message_packet_beginning_borrow_packet_const(message)));

	return stream->loss_count ? stream->losses[0].begin : time;
}

static struct loss lost_events(const bt_message *message)
{
	struct loss loss = { bt_message_discarded_events_borrow_stream_const(message), LOSS_EVENTS,
			     UNTIMED, UNTIMED, 0 };

	if (bt_message_discarded_events_get_count(message, &loss.count) !=
	    BT_PROPERTY_AVAILABILITY_AVAILABLE)
		loss.count = 0;
	/* The difference of a 32-bit counter that has wrapped. */
	if (loss.count > INT64_MAX)
		loss.count = (uint32_t) loss.count;
	if (bt_stream_class_discarded_events_have_default_clock_snapshots(
		    bt_stream_borrow_class_const(loss.stream))) {
		loss.begin = time_of(
			bt_message_discarded_events_borrow_beginning_default_clock_snapshot_const(
				message));
		loss.end =
			time_of(bt_message_discarded_events_borrow_end_default_clock_snapshot_const(
				message));
	}
	return loss;
}

static struct loss lost_packets(const bt_message *message)
{
	struct loss loss = { bt_message_discarded_packets_borrow_stream_const(message),
			     LOSS_PACKETS, UNTIMED, UNTIMED, 0 };

	bt_message_discarded_packets_get_count(message, &loss.count);
	if (loss.count > INT64_MAX)
		loss.count = 0;
	if (bt_stream_class_discarded_packets_have_default_clock_snapshots(
		    bt_stream_borrow_class_const(loss.stream))) {
		loss.begin = time_of(
			bt_message_discarded_packets_borrow_beginning_default_clock_snapshot_const(
				message));
		loss.end = time_of(
			bt_message_discarded_packets_borrow_end_default_clock_snapshot_const(
				message));
	}
	return loss;
}

static void begin_stream(struct translator *translator, const bt_stream *source)
{
	const bt_trace *trace = bt_stream_borrow_trace_const(source);
	struct stream_state stream = { .catalog = g_hash_table_lookup(translator->catalogs, trace),
				       .cpu = ID_UNKNOWN,
				       .packet_end = UNTIMED };

	if (!bt_stream_class_borrow_default_clock_class_const(bt_stream_borrow_class_const(source)))
		outbox_fail(translator->outbox, SOURCE_REFUSED,
			    "its events have no times; record it with LTTng or perf");
	if (!stream.catalog) {
		stream.catalog = catalog_new(source, translator->calls, translator->outbox);
		g_hash_table_insert(translator->catalogs, (void *) trace, stream.catalog);
	}
	catalog_refresh(stream.catalog);
	g_hash_table_insert(translator->streams, (void *) source,
			    g_memdup2(&stream, sizeof(stream)));
}

/* It vouches for no CPU and repeats itself, so it has no marks and no losses. */
static bool is_inventory(const struct stream_state *stream)
{
	return catalog_is_own(stream->catalog) && stream->cpu == ID_UNKNOWN;
}

/* Where a kernel stream begins or ends. NULL for any other. */
static struct event *add_mark(struct translator *translator, const struct stream_state *stream,
			      enum event_kind kind, int64_t time)
{
	if (catalog_is_user_space(stream->catalog) || is_inventory(stream) || time == UNTIMED)
		return NULL;
	if (kind == EVENT_STREAM_BEGIN)
		outbox_advance(translator->outbox, time);
	return outbox_add(translator->outbox, &(struct event){ .cpu = stream->cpu, .kind = kind });
}

static void add_loss(struct translator *translator, const struct stream_state *stream,
		     const struct loss *loss, int64_t from)
{
	const struct event blank = { .cpu = stream->cpu, .kind = EVENT_LOSS };

	if (is_inventory(stream))
		return;
	outbox_advance(translator->outbox, from);

	struct event *event = outbox_add(translator->outbox, &blank);

	event->loss.until = MAX(loss->end, event->time);
	event->loss.count = loss->count;
	event->loss.cause = loss->cause;
	event->loss.user_space = catalog_is_user_space(stream->catalog);
}

static gboolean is_of_trace(void *source, void *stream, void *trace)
{
	(void) stream;
	return bt_stream_borrow_trace_const(source) == trace;
}

/* With per-process buffers, traces come and go for as long as the session lasts. */
static void end_stream(struct translator *translator, const bt_stream *source)
{
	void *trace = (void *) bt_stream_borrow_trace_const(source);
	const struct stream_state *stream = find_stream(translator, source);
	struct event *mark = add_mark(translator, stream, EVENT_STREAM_END, stream->packet_end);

	if (mark)
		mark->stream_end.until = stream->packet_end;
	/* The relay as a rule withholds a program's last packets, and the library does not say. */
	if (translator->live && catalog_is_per_process(stream->catalog) &&
	    translator->outbox->newest)
		add_loss(translator, stream, &(struct loss){ .cause = LOSS_CLOSED }, UNTIMED);
	translator->leading -= stream->had_packet && !is_inventory(stream);
	g_hash_table_remove(translator->streams, source);
	if (!g_hash_table_find(translator->streams, is_of_trace, trace))
		g_hash_table_remove(translator->catalogs, trace);
}

/*
 * A stream's first packet brings a loss with no count if the tracer's counter is not zero. For a
 * viewer, that is what was lost before it came.
 */
static void take_loss(struct translator *translator, struct loss loss)
{
	struct stream_state *stream = find_stream(translator, loss.stream);

	if (translator->live && (loss.count || loss.cause == LOSS_PACKETS))
		add_loss(translator, stream, &loss, loss.begin);
	else if (!translator->live && stream->loss_count < G_N_ELEMENTS(stream->losses))
		stream->losses[stream->loss_count++] = loss;
}

static void begin_packet(struct translator *translator, const bt_packet *packet, int64_t time)
{
	struct stream_state *stream =
		find_stream(translator, bt_packet_borrow_stream_const(packet));

	stream->cpu = catalog_packet_cpu(packet);
	/* A viewer has every stream from the moment it attaches. */
	if (!stream->had_packet && !translator->live)
		add_mark(translator, stream, EVENT_STREAM_BEGIN, time);
	translator->leading += !stream->had_packet && !is_inventory(stream);
	stream->had_packet = true;
	for (size_t i = 0; i < stream->loss_count; i++)
		add_loss(translator, stream, &stream->losses[i], time);
	stream->loss_count = 0;
}

static void end_packet(const struct translator *translator, const bt_message *message)
{
	const bt_packet *packet = bt_message_packet_end_borrow_packet_const(message);

	find_stream(translator, bt_packet_borrow_stream_const(packet))->packet_end =
		time_of(snapshot_of(message));
}

static void take_event(struct translator *translator, const bt_event *event, int64_t time)
{
	struct stream_state *stream = find_stream(translator, bt_event_borrow_stream_const(event));

	if (time == UNTIMED)
		outbox_fail(translator->outbox, SOURCE_BROKEN,
			    "an event's time is out of range; " DAMAGE_REMEDY);
	/* A ring holds more of the inventory than of the events that it accompanies. */
	if (!translator->live && !translator->leading && is_inventory(stream))
		return;
	/* Metadata can grow between any two reads from the relay. */
	if (translator->live)
		catalog_refresh(stream->catalog);
	outbox_count(translator->outbox, time);
	if (!catalog_translate(stream->catalog, event, stream->cpu) && !stream->had_event)
		outbox_add(translator->outbox,
			   &(struct event){ .cpu = ID_UNKNOWN, .kind = EVENT_SKIPPED });
	stream->had_event = true;
}

void translator_take(struct translator *translator, const bt_message *message, int64_t time)
{
	switch (bt_message_get_type(message)) {
	case BT_MESSAGE_TYPE_EVENT:
		take_event(translator, bt_message_event_borrow_event_const(message), time);
		break;
	case BT_MESSAGE_TYPE_PACKET_BEGINNING:
		begin_packet(translator, bt_message_packet_beginning_borrow_packet_const(message),
			     time);
		break;
	case BT_MESSAGE_TYPE_PACKET_END:
		end_packet(translator, message);
		break;
	case BT_MESSAGE_TYPE_DISCARDED_EVENTS:
		take_loss(translator, lost_events(message));
		break;
	case BT_MESSAGE_TYPE_DISCARDED_PACKETS:
		take_loss(translator, lost_packets(message));
		break;
	case BT_MESSAGE_TYPE_STREAM_BEGINNING:
		begin_stream(translator, bt_message_stream_beginning_borrow_stream_const(message));
		break;
	case BT_MESSAGE_TYPE_STREAM_END:
		end_stream(translator, bt_message_stream_end_borrow_stream_const(message));
		break;
	default:
		break;
	}
	/* A recording ends with its last event. A session has got as far as anything says. */
	if (translator->live)
		outbox_advance(translator->outbox, time);
	bt_message_put_ref(message);
}
