#include "live/publish/uplink.h"

#include "live/ctf/metadata.h"
#include "live/publish/product.h"

/* The relay's files hold no beacons. An idle stream gets a packet this often, to vouch in them. */
#define IDLE_PACKET_PERIOD ((uint64_t) NS_PER_S)

struct sent_stream {
	struct feed_stream *target;
	int32_t cpu;
	uint64_t packets, discarded;
	uint64_t end; /* of its last packet */
};

struct uplink {
	struct uplink_options options;
	struct feed *feed;
	uint64_t id;
	uint8_t uuid[16];
	GArray *streams; /* struct sent_stream, as a shipment numbers them */
	uint64_t time;	 /* up to which all has been sent */
};

static struct sent_stream *stream_at(const struct uplink *uplink, guint index)
{
	return &g_array_index(uplink->streams, struct sent_stream, index);
}

static void add_stream(struct uplink *uplink, int32_t cpu)
{
	const bool on_cpu = cpu != ID_UNKNOWN;
	g_autofree char *name = on_cpu ? g_strdup_printf("schedwatch_%d", cpu) : NULL;
	const struct feed_layout layout = { uplink->options.folder, on_cpu ? name : HOST_STREAM,
					    uplink->options.file_size, RING_FILE_COUNT };
	const struct sent_stream stream = { feed_add_stream(uplink->feed, &layout), .cpu = cpu };

	g_array_append_val(uplink->streams, stream);
}

struct uplink *uplink_open(const struct uplink_options *options, const struct schema *schema,
			   int stop_fd, struct failure *failure)
{
	struct uplink *uplink = g_new0(struct uplink, 1);
	struct feed_session *session = &uplink->options.session;
	g_autofree char *uuid = g_uuid_string_random();
	g_autofree char *product_uuid = product_read_uuid("/");

	uplink->options = *options;
	uplink->streams = g_array_new(FALSE, FALSE, sizeof(struct sent_stream));
	uplink->feed = feed_connect(&options->control, options->data_port, stop_fd);
	uplink->id = feed_create_session(uplink->feed, session);
	uuid_from_text(uuid, uplink->uuid);

	struct trace_origin origin = { .boot = options->boot,
				       .host = session->host,
				       .session = session->name,
				       .created = session->created,
				       .clock_offset = options->clock_offset,
				       .product_uuid = product_uuid };

	memcpy(origin.uuid, uplink->uuid, sizeof(origin.uuid));

	g_autoptr(GBytes) metadata = schema_declare(schema, &origin);

	feed_add_trace(uplink->feed, options->folder, metadata);
	add_stream(uplink, ID_UNKNOWN);
	feed_publish(uplink->feed);
	if (feed_settle(uplink->feed, failure))
		return uplink;
	uplink_drop(uplink);
	return NULL;
}

uint64_t uplink_id(const struct uplink *uplink)
{
	return uplink->id;
}

static void send_packet(struct uplink *uplink, struct sent_stream *stream,
			const struct parcel *parcel)
{
	const bool on_cpu = stream->cpu != ID_UNKNOWN;
	const uint64_t content_size = ENCODED_HEADER_SIZE + (uint64_t) parcel->size;
	const struct packet_header header = {
		.uuid = uplink->uuid,
		.cpu = stream->cpu,
		.begin = parcel->begin,
		.end = stream->end = parcel->end,
		.content_size = content_size,
		.size = MAX(content_size, SMALLEST_PACKET),
		.sequence = stream->packets++,
		.discarded = stream->discarded += parcel->lost,
	};
	const struct feed_index index = {
		.size = header.size * 8,
		.content_size = content_size * 8,
		.begin = header.begin,
		.end = header.end,
		.discarded = header.discarded,
		.class_id = on_cpu ? WRITTEN_ON_CPU : WRITTEN_ON_HOST,
		.instance_id = on_cpu ? (uint64_t) stream->cpu : 0,
		.sequence = header.sequence,
	};
	uint8_t bytes[ENCODED_HEADER_SIZE];

	encoder_put_header(bytes, &header);
	feed_begin_packet(uplink->feed, stream->target, &index);
	feed_content(uplink->feed, bytes, sizeof(bytes));
	feed_content(uplink->feed, parcel->bytes, parcel->size);
	feed_end_packet(uplink->feed, stream->target, &index);
}

static void send_empty_packet(struct uplink *uplink, struct sent_stream *stream, uint64_t time)
{
	send_packet(uplink, stream, &(struct parcel){ .begin = time, .end = time });
}

/* A viewer must hear of a new stream before the others' time moves past its beginning. */
static void begin_streams(struct uplink *uplink, const struct shipment *shipment)
{
	const struct spooled_stream *streams = (struct spooled_stream *) shipment->streams->data;
	const guint known = uplink->streams->len;

	for (guint i = known; i < shipment->streams->len; i++)
		add_stream(uplink, streams[i].cpu);
	if (known < uplink->streams->len)
		feed_publish(uplink->feed);
	for (guint i = 0; i < uplink->streams->len; i++)
		if (!stream_at(uplink, i)->packets)
			send_empty_packet(uplink, stream_at(uplink, i),
					  MAX(shipment->begin, streams[i].began));
}

bool uplink_send(struct uplink *uplink, const struct shipment *shipment, struct failure *failure)
{
	begin_streams(uplink, shipment);
	for (guint i = 0; i < shipment->parcels->len; i++) {
		const struct parcel *parcel = shipment->parcels->pdata[i];
		struct sent_stream *stream = stream_at(uplink, parcel->stream);

		/* Readers take a loss to begin where the packet before it ends. */
		if (parcel->lost && stream->end < parcel->begin)
			send_empty_packet(uplink, stream, parcel->begin);
		send_packet(uplink, stream, parcel);
	}
	uplink->time = shipment->end;
	for (guint i = 0; i < uplink->streams->len; i++) {
		struct sent_stream *stream = stream_at(uplink, i);

		if (uplink->time - stream->end >= IDLE_PACKET_PERIOD)
			send_empty_packet(uplink, stream, uplink->time);
		else if (uplink->time > stream->end)
			feed_beacon(uplink->feed, stream->target, uplink->time);
	}
	return feed_settle(uplink->feed, failure);
}

void uplink_close(struct uplink *uplink)
{
	struct failure ignored;

	for (guint i = 0; i < uplink->streams->len; i++)
		if (uplink->time > stream_at(uplink, i)->end)
			send_empty_packet(uplink, stream_at(uplink, i), uplink->time);
	feed_close(g_steal_pointer(&uplink->feed), &ignored);
	uplink_drop(uplink);
}

void uplink_drop(struct uplink *uplink)
{
	if (!uplink)
		return;
	g_clear_pointer(&uplink->feed, feed_drop);
	g_array_unref(uplink->streams);
	g_free(uplink);
}
