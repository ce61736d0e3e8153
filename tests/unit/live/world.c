#include "tests/unit/live/world.h"

#define STREAM_RECORD 4371
#define METADATA_ID 100
#define INDEX_ERROR 4

static void add_packet(struct world *world, uint32_t id, uint64_t end)
{
	struct fake_stream *stream = &world->streams[id];
	struct fake_packet *packet = g_new(struct fake_packet, 1);
	const unsigned events = 1 + g_rand_int(world->dice) % (stream->extra_events + 1);

	if (stream->sequence % world->file_packets == 0)
		stream->file_length = 0;
	packet->file = stream->sequence - stream->sequence % world->file_packets;
	packet->offset = stream->file_length;
	packet->bytes = synthetic_packet(id % CPUS, stream->sequence++, end - TIMER, end);
	for (unsigned i = 0; i < events; i++)
		synthetic_add_event(packet->bytes, stream->event_id, end - TIMER / 2,
				    &(uint32_t){ GUINT32_TO_LE(id) }, 4);
	synthetic_set_discarded(packet->bytes, stream->discarded);
	stream->sent_events += events;
	stream->file_length += packet->bytes->len;
	g_queue_push_tail(&stream->packets, packet);
}

static void free_packet(void *packet)
{
	g_byte_array_unref(((struct fake_packet *) packet)->bytes);
	g_free(packet);
}

void tick(struct world *world)
{
	for (uint32_t id = 0; id < DOMAINS * CPUS; id++) {
		struct fake_stream *stream = &world->streams[id];
		const uint64_t end = (uint64_t) (world->now + stream->shift);

		if (stream->mode != SILENT)
			stream->beacon = stream->mode == IDLE ? end : 0;
		if (stream->mode != BUSY)
			continue;
		add_packet(world, id, end);
	}
}

static const GString *metadata_of(const struct world *world, uint64_t domain)
{
	return domain && world->other_metadata ? world->other_metadata : world->metadata;
}

static bool fails_to_open(const struct world *world, uint64_t domain)
{
	return world->streams[domain * CPUS].unopened || world->streams[domain * CPUS + 1].unopened;
}

static struct viewer_reply next_index(struct world *world, uint64_t id)
{
	struct fake_stream *stream = &world->streams[id];
	struct viewer_reply reply = { stream->beacon ? INDEX_BEACON : INDEX_RETRY,
				      .index.end = stream->beacon };

	world->polls++;
	if (stream->withholds) {
		reply.status = INDEX_HANG_UP;
	} else if (stream->packets.length && !stream->held) {
		struct fake_packet *packet = g_queue_pop_head(&stream->packets);
		const uint8_t *bytes = packet->bytes->data;
		const uint64_t bits = (uint64_t) packet->bytes->len * 8;

		g_queue_push_tail(&stream->served, packet);
		reply.status = VIEWER_OK;
		reply.index = (struct viewer_index){ packet->offset, bits, bits,
						     load_le64(bytes + 8), load_le64(bytes + 16) };
	} else if (world->closed) {
		reply.status = stream->hung_up ? INDEX_ERROR : INDEX_HANG_UP;
		stream->hung_up = true;
	}
	if (world->metadata_sent[id / CPUS] < metadata_of(world, id / CPUS)->len)
		reply.flags = VIEWER_HAS_METADATA;
	if (fails_to_open(world, id / CPUS) && !world->told_of_streams)
		reply.flags |= VIEWER_HAS_STREAMS;
	world->told_of_streams |= reply.flags & VIEWER_HAS_STREAMS;
	stream->file_is_open = reply.status == VIEWER_OK;
	return reply;
}

/* As the relay does, it gives all that is asked or nothing. */
static void read_file(const struct fake_stream *stream, const struct viewer_request *request,
		      GByteArray *out)
{
	const struct fake_packet *last = stream->served.tail->data;
	const uint64_t length = request->offset - last->offset + request->length;

	/* A real one could crash. */
	assert_true(stream->file_is_open);
	assert_true(request->offset >= last->offset);
	g_byte_array_append(out, last->bytes->data, last->bytes->len);
	for (const GList *link = stream->packets.head; link && out->len < length;
	     link = link->next) {
		const struct fake_packet *packet = link->data;

		if (packet->file != last->file || packet->offset != last->offset + out->len)
			break;
		g_byte_array_append(out, packet->bytes->data, packet->bytes->len);
	}
	g_byte_array_set_size(out, out->len < length ? 0 : (guint) length);
	if (out->len)
		g_byte_array_remove_range(out, 0, out->len - request->length);
}

static void describe_stream(uint8_t record[STREAM_RECORD], uint64_t domain, uint64_t index)
{
	memset(record, 0, STREAM_RECORD);
	record[7] = (uint8_t) (index < CPUS ? domain * CPUS + index : METADATA_ID + domain);
	record[15] = (uint8_t) domain;
	record[19] = index == CPUS;
	g_snprintf((char *) record + 20 + 4096, 8, "ch_%d", (int) index);
}

static size_t announce(struct world *world, uint8_t records[CPUS + 1][STREAM_RECORD],
		       uint64_t domain)
{
	size_t count = 0;

	for (uint64_t i = 0; i < CPUS; i++) {
		struct fake_stream *stream = &world->streams[domain * CPUS + i];

		stream->unopened = false;
		if (!stream->absent)
			describe_stream(records[count++], domain, i);
	}
	describe_stream(records[count], domain, CPUS);
	return count + 1;
}

static void forget_cursors(struct world *world, uint64_t domain)
{
	world->metadata_sent[domain] = 0;
	for (uint64_t i = domain * CPUS; i < (domain + 1) * CPUS; i++)
		while (world->streams[i].served.length)
			g_queue_push_head(&world->streams[i].packets,
					  g_queue_pop_tail(&world->streams[i].served));
}

static uint64_t domain_of(const struct viewer_request *request)
{
	if (request->command == VIEWER_GET_METADATA)
		return request->id - METADATA_ID;
	return request->command == VIEWER_NEXT_INDEX || request->command == VIEWER_GET_PACKET
		       ? request->id / CPUS
		       : request->id;
}

static void answer(struct world *world, const struct viewer_request *request)
{
	uint8_t records[CPUS + 1][STREAM_RECORD];
	struct viewer_reply reply = { .status = VIEWER_OK };
	g_autoptr(GByteArray) bytes = g_byte_array_new();

	/* Its ids may be another viewer's. */
	if (request->command != VIEWER_ATTACH && request->command != VIEWER_CREATE)
		assert_false(world->detached[domain_of(request)]);
	if (request->command == VIEWER_ATTACH && world->closed) {
		reply.status = ATTACH_UNKNOWN;
	} else if (request->command == VIEWER_ATTACH) {
		world->detached[request->id] = false;
		reply.count = announce(world, records, request->id);
		reply.data = records[0];
	} else if (request->command == VIEWER_NEXT_INDEX) {
		reply = next_index(world, request->id);
	} else if (request->command == VIEWER_GET_PACKET) {
		read_file(&world->streams[request->id], request, bytes);
		world->fetches++;
		world->refusals += !bytes->len;
		reply.data = bytes->data;
		reply.count = bytes->len;
	} else if (request->command == VIEWER_GET_METADATA) {
		size_t *sent = &world->metadata_sent[request->id - METADATA_ID];
		const GString *metadata = metadata_of(world, request->id - METADATA_ID);

		reply.data = (const uint8_t *) metadata->str + *sent;
		reply.count = metadata->len - *sent;
		reply.status = reply.count ? VIEWER_OK : METADATA_NOTHING_NEW;
		*sent = metadata->len;
	} else if (request->command == VIEWER_DETACH) {
		world->detached[request->id] = true;
		world->detachments++;
		forget_cursors(world, request->id);
	} else if (request->command == VIEWER_NEW_STREAMS && fails_to_open(world, request->id)) {
		reply.status = STREAMS_ERROR;
	} else if (request->command == VIEWER_NEW_STREAMS && world->errors) {
		reply.status = STREAMS_ERROR;
		world->errors--;
	} else if (request->command == VIEWER_NEW_STREAMS && world->closed) {
		reply.status = STREAMS_HANG_UP;
	}
	viewing_take_reply(world->viewing, request, &reply, world->now);
}

void reconnect(struct world *world)
{
	g_queue_clear_full(&world->requests, g_free);
	for (uint64_t domain = 0; domain < DOMAINS; domain++)
		forget_cursors(world, domain);
	viewing_resume(world->viewing, world->now);
}

void stay_away_for(struct world *world, int64_t duration)
{
	const int64_t end = world->now + duration;

	for (; world->next_tick <= end; world->next_tick += TIMER) {
		world->now = world->next_tick;
		tick(world);
	}
	world->now = end;
}

void overwrite(struct world *world, guint kept)
{
	for (size_t i = 0; i < G_N_ELEMENTS(world->streams); i++)
		while (world->streams[i].packets.length > kept)
			free_packet(g_queue_pop_head(&world->streams[i].packets));
}

void run_for(struct world *world, int64_t duration)
{
	const int64_t end = world->now + duration;

	while (world->now < end && !world->viewing->over) {
		if (world->now == world->next_tick) {
			tick(world);
			world->next_tick += TIMER;
		}
		if (!world->requests.length && world->now < world->wake) {
			world->now = MIN(MIN(world->wake, world->next_tick), end);
			continue;
		}
		if (world->requests.length)
			stay_away_for(world, world->round_trip);
		for (guint count = world->requests.length; count; count--) {
			g_autofree struct viewer_request *request =
				g_queue_pop_head(&world->requests);

			answer(world, request);
		}
		while ((world->wake = viewing_step(world->viewing, world->now)) == world->now)
			continue;
		if (viewing_wants_connection(world->viewing))
			reconnect(world);
	}
}

static void on_request(void *context, const struct viewer_request *request)
{
	g_queue_push_tail(&((struct world *) context)->requests,
			  g_memdup2(request, sizeof(*request)));
}

static void on_delivered(void *context, const struct event_batch *batch)
{
	struct world *world = context;

	world->trace_events += batch->trace_events;
	for (const struct event *event = batch->events; event < batch->events + batch->count;
	     event++) {
		assert_true(event->time - SYNTHETIC_EPOCH >= world->time);
		if (event->time - SYNTHETIC_EPOCH > MAX(world->time, world->lost_until) + 2 * TIMER)
			world->leaps += world->time > 0;
		world->time = event->time - SYNTHETIC_EPOCH;
		if (event->kind == EVENT_LOSS)
			world->lost_until =
				MAX(world->lost_until, event->loss.until - SYNTHETIC_EPOCH);
		world->kinds[event->kind]++;
		if (event->kind == EVENT_LOSS)
			g_array_append_vals(world->losses, event, 1);
		if (event->kind != EVENT_EXIT)
			continue;
		world->events[event->task.tid]++;
		world->worst_delay = MAX(world->worst_delay, world->now - world->time);
	}
}

static void on_described(void *context, const struct trace_info *trace)
{
	assert_string_equal(trace->channel, "ch");
	((struct world *) context)->descriptions++;
}

static void on_sighted(void *context, int64_t newest)
{
	((struct world *) context)->sighted = newest - SYNTHETIC_EPOCH;
}

static void on_disowned(void *context, uint64_t domain, const struct boot_id *boot)
{
	struct world *world = context;

	world->disowned = domain;
	world->other_boot = *boot;
}

static void on_caught_up(void *context)
{
	struct world *world = context;

	world->caught_up_at = world->now;
}

static void on_noted(void *context, bool warning, const char *message)
{
	assert_true(warning && *message);
	((struct world *) context)->warnings++;
}

static void ignore(void *context)
{
	(void) context;
}

void attach(struct world *world, uint64_t domain)
{
	const struct relay_session listed = { domain, .live_timer_us = TIMER / 1000 };

	assert_true(viewing_attach(world->viewing, &listed, true));
}

int set_up(void **state)
{
	struct world *world = *state = g_new0(struct world, 1);
	const struct source_sink sink = {
		ignore,	  on_described,	    on_delivered,	   on_caught_up,
		on_noted, .context = world, .sighted = on_sighted, .disowned = on_disowned
	};

	world->now = 1000 * NS_PER_S;
	world->file_packets = 1;
	world->dice = g_rand_new_with_seed(1);
	world->next_tick = world->now + TIMER / 3;
	world->metadata = synthetic_metadata(SYNTHETIC_EXIT_EVENT);
	world->losses = g_array_new(FALSE, FALSE, sizeof(struct event));
	world->streams[CPUS].mode = world->streams[CPUS + 1].mode = SILENT;
	world->viewing = viewing_new("it", &(struct call_events){ 0 }, &sink, on_request, world);
	attach(world, 0);
	run_for(world, 2 * NS_PER_S);
	return 0;
}

int tear_down(void **state)
{
	struct world *world = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(world->streams); i++) {
		g_queue_clear_full(&world->streams[i].served, free_packet);
		g_queue_clear_full(&world->streams[i].packets, free_packet);
	}
	g_queue_clear_full(&world->requests, g_free);
	g_string_free(world->metadata, TRUE);
	if (world->other_metadata)
		g_string_free(world->other_metadata, TRUE);
	g_array_unref(world->losses);
	g_rand_free(world->dice);
	viewing_free(world->viewing);
	g_free(world);
	return 0;
}

const struct event *loss_at(const struct world *world, guint index)
{
	assert_true(index < world->losses->len);
	return &g_array_index(world->losses, struct event, index);
}

uint64_t packets_lost(const struct world *world, int32_t cpu)
{
	uint64_t count = 0;

	for (guint i = 0; i < world->losses->len; i++) {
		assert_int_equal(loss_at(world, i)->loss.cause, LOSS_PACKETS);
		count += loss_at(world, i)->cpu == cpu ? loss_at(world, i)->loss.count : 0;
	}
	return count;
}
