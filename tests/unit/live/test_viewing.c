/* A live session against a simulated relay, on a simulated clock. */
#include "live/relay/viewing.h"
#include "tests/unit/live/synthetic.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define TIMER (100 * NS_PER_MS)
#define CPUS 2
#define DOMAINS 2
#define STREAM_RECORD 4371
#define METADATA_ID 100
#define INDEX_ERROR 4

/* Each busy stream sends a packet of one event on every tick; each idle one a beacon. */
struct fake_stream {
	enum {
		BUSY,
		IDLE,
		SILENT
	} mode;
	GQueue packets;
	GQueue served; /* the last is the one that can be fetched */
	uint64_t sequence, beacon;
	uint32_t discarded;
	int64_t shift; /* added to its times */
	uint32_t event_id;
	bool held; /* its packets are kept from the viewer */
	bool hung_up;
	bool withholds; /* it was closed with packets unread */
};

struct world {
	struct viewing *viewing;
	GQueue requests;
	struct fake_stream streams[DOMAINS * CPUS];
	GString *metadata;
	GString *other_metadata; /* the second domain's, if it differs */
	size_t metadata_sent[DOMAINS];
	bool closed, detached;
	int64_t round_trip;
	unsigned errors; /* that requests for new streams are yet to get */
	int64_t now, next_tick, wake;

	int64_t time; /* delivered, in cycles */
	int64_t worst_delay;
	int64_t lost_until; /* likewise */
	unsigned leaps;	    /* of time, that no loss had covered */
	unsigned events[DOMAINS * CPUS], polls, fetches, descriptions;
	int64_t sighted; /* in cycles */
	uint64_t disowned;
	struct boot_id other_boot;
	unsigned kinds[EVENT_KIND_COUNT];
	uint64_t trace_events;
	GArray *losses;
};

static void tick(struct world *world)
{
	for (uint32_t id = 0; id < DOMAINS * CPUS; id++) {
		struct fake_stream *stream = &world->streams[id];
		const uint64_t end = (uint64_t) (world->now + stream->shift);

		if (stream->mode != SILENT)
			stream->beacon = stream->mode == IDLE ? end : 0;
		if (stream->mode != BUSY)
			continue;

		GByteArray *packet =
			synthetic_packet(id % CPUS, stream->sequence++, end - TIMER, end);

		synthetic_add_event(packet, stream->event_id, end - TIMER / 2,
				    &(uint32_t){ GUINT32_TO_LE(id) }, 4);
		synthetic_set_discarded(packet, stream->discarded);
		g_queue_push_tail(&stream->packets, packet);
	}
}

static const GString *metadata_of(const struct world *world, uint64_t domain)
{
	return domain && world->other_metadata ? world->other_metadata : world->metadata;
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
		GByteArray *packet = g_queue_pop_head(&stream->packets);
		const uint8_t *bytes = packet->data;
		const uint64_t bits = (uint64_t) packet->len * 8;

		g_queue_push_tail(&stream->served, packet);
		reply.status = VIEWER_OK;
		reply.index = (struct viewer_index){ 0, bits, bits, load_le64(bytes + 8),
						     load_le64(bytes + 16) };
	} else if (world->closed) {
		reply.status = stream->hung_up ? INDEX_ERROR : INDEX_HANG_UP;
		stream->hung_up = true;
	}
	if (world->metadata_sent[id / CPUS] < metadata_of(world, id / CPUS)->len)
		reply.flags = VIEWER_HAS_METADATA;
	return reply;
}

static void announce(uint8_t records[CPUS + 1][STREAM_RECORD], uint64_t domain)
{
	memset(records, 0, (CPUS + 1) * STREAM_RECORD);
	for (uint64_t i = 0; i <= CPUS; i++) {
		records[i][7] = (uint8_t) (i < CPUS ? domain * CPUS + i : METADATA_ID + domain);
		records[i][15] = (uint8_t) domain;
		records[i][19] = i == CPUS;
		g_snprintf((char *) records[i] + 20 + 4096, 8, "ch_%d", (int) i);
	}
}

static void answer(struct world *world, const struct viewer_request *request)
{
	uint8_t records[CPUS + 1][STREAM_RECORD];
	struct viewer_reply reply = { .status = VIEWER_OK };

	/* After that, the second domain's ids may be another viewer's. */
	if (world->detached)
		assert_true(request->id < CPUS || request->id == METADATA_ID);
	if (request->command == VIEWER_ATTACH) {
		announce(records, request->id);
		reply.data = records[0];
		reply.count = CPUS + 1;
	} else if (request->command == VIEWER_NEXT_INDEX) {
		reply = next_index(world, request->id);
	} else if (request->command == VIEWER_GET_PACKET) {
		const GByteArray *packet = g_queue_peek_tail(&world->streams[request->id].served);

		world->fetches++;
		reply.data = packet->data + request->offset;
		reply.count = request->length;
	} else if (request->command == VIEWER_GET_METADATA) {
		size_t *sent = &world->metadata_sent[request->id - METADATA_ID];
		const GString *metadata = metadata_of(world, request->id - METADATA_ID);

		reply.data = (const uint8_t *) metadata->str + *sent;
		reply.count = metadata->len - *sent;
		reply.status = reply.count ? VIEWER_OK : METADATA_NOTHING_NEW;
		*sent = metadata->len;
	} else if (request->command == VIEWER_DETACH) {
		world->detached = true;
	} else if (request->command == VIEWER_NEW_STREAMS && world->errors) {
		reply.status = STREAMS_ERROR;
		world->errors--;
	} else if (request->command == VIEWER_NEW_STREAMS && world->closed) {
		reply.status = STREAMS_HANG_UP;
	}
	viewing_take_reply(world->viewing, request, &reply, world->now);
}

/* A new connection has every stream from its oldest packet, whatever seek it asks for. */
static void reconnect(struct world *world)
{
	g_queue_clear_full(&world->requests, g_free);
	memset(world->metadata_sent, 0, sizeof(world->metadata_sent));
	for (size_t i = 0; i < G_N_ELEMENTS(world->streams); i++)
		while (world->streams[i].served.length)
			g_queue_push_head(&world->streams[i].packets,
					  g_queue_pop_tail(&world->streams[i].served));
	viewing_resume(world->viewing, world->now);
}

/* The host goes on while the viewer does nothing. */
static void stay_away_for(struct world *world, int64_t duration)
{
	const int64_t end = world->now + duration;

	for (; world->next_tick <= end; world->next_tick += TIMER) {
		world->now = world->next_tick;
		tick(world);
	}
	world->now = end;
}

/* The relay's ring keeps only so many packets of each stream. */
static void overwrite(struct world *world, guint kept)
{
	for (size_t i = 0; i < G_N_ELEMENTS(world->streams); i++)
		while (world->streams[i].packets.length > kept)
			g_byte_array_unref(g_queue_pop_head(&world->streams[i].packets));
}

static void run_for(struct world *world, int64_t duration)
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
		world->wake = viewing_step(world->viewing, world->now);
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

static void ignore(void *context)
{
	(void) context;
}

static void attach(struct world *world, uint64_t domain)
{
	const struct relay_session listed = { domain, .live_timer_us = TIMER / 1000 };

	assert_true(viewing_attach(world->viewing, &listed, true));
}

/* One domain that has been busy for two seconds. */
static int set_up(void **state)
{
	struct world *world = *state = g_new0(struct world, 1);
	const struct source_sink sink = {
		ignore,		  on_described,		 on_delivered,		 ignore,
		.context = world, .sighted = on_sighted, .disowned = on_disowned
	};

	world->now = 1000 * NS_PER_S;
	world->next_tick = world->now + TIMER / 3;
	world->metadata = synthetic_metadata(SYNTHETIC_EXIT_EVENT);
	world->losses = g_array_new(FALSE, FALSE, sizeof(struct event));
	world->streams[CPUS].mode = world->streams[CPUS + 1].mode = SILENT;
	world->viewing = viewing_new("it", &(struct call_events){ 0 }, &sink, on_request, world);
	attach(world, 0);
	run_for(world, 2 * NS_PER_S);
	return 0;
}

static int tear_down(void **state)
{
	struct world *world = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(world->streams); i++) {
		g_queue_clear_full(&world->streams[i].served, (GDestroyNotify) g_byte_array_unref);
		g_queue_clear_full(&world->streams[i].packets, (GDestroyNotify) g_byte_array_unref);
	}
	g_queue_clear_full(&world->requests, g_free);
	g_string_free(world->metadata, TRUE);
	if (world->other_metadata)
		g_string_free(world->other_metadata, TRUE);
	g_array_unref(world->losses);
	viewing_free(world->viewing);
	g_free(world);
	return 0;
}

static void assert_keeps_up(const struct world *world)
{
	assert_false(world->viewing->over);
	assert_int_in_range(world->now - world->time, 0, TIMER * 5 / 4);
}

static const struct event *loss_at(const struct world *world, guint index)
{
	assert_true(index < world->losses->len);
	return &g_array_index(world->losses, struct event, index);
}

static void delivers_promptly_and_ends_with_the_tail(void **state)
{
	struct world *world = *state;

	run_for(world, 10 * NS_PER_S);
	/* An event is half a period old when it is sent. */
	assert_int_in_range(world->worst_delay, TIMER / 2, TIMER / 2 + TIMER / STEPS_PER_PERIOD);
	world->now += TIMER;
	tick(world);
	world->closed = true;
	world->streams[0].mode = world->streams[1].mode = SILENT;
	world->next_tick = INT64_MAX;
	run_for(world, NS_PER_S);
	assert_true(world->viewing->over);
	assert_int_equal(world->viewing->end, SOURCE_FINISHED);
	assert_int_equal(world->events[0], world->streams[0].sequence);
	assert_int_equal(world->events[1], world->streams[1].sequence);
	assert_int_equal(world->losses->len, 0);
}

static void only_lasting_errors_close_a_domain(void **state)
{
	struct world *world = *state;
	const struct relay_domain *domain = world->viewing->domains->pdata[0];

	for (int i = 0; i < 3; i++) {
		world->errors = 2;
		run_for(world, NS_PER_S);
		assert_int_equal(world->errors, 0);
		assert_false(domain->closed);
	}
	world->errors = UINT_MAX;
	world->closed = true;
	run_for(world, 2 * TIMER);
	assert_true(world->viewing->over);
	assert_int_equal(world->viewing->end, SOURCE_FINISHED);
}

static void polls_an_idle_stream_about_once_a_period(void **state)
{
	struct world *world = *state;

	world->streams[0].mode = world->streams[1].mode = IDLE;
	world->polls = 0;
	run_for(world, 100 * TIMER);
	/* With no packets at all, polls leave the timer's phase, and find it again with the first.
	 */
	assert_int_in_range(world->now - world->time, 0, 2 * TIMER);
	assert_uint_in_range(world->polls, CPUS * 100, CPUS * 115);
	world->streams[0].mode = BUSY;
	run_for(world, 20 * TIMER);
	assert_keeps_up(world);
}

static void a_silent_stream_is_left_out_until_it_moves(void **state)
{
	struct world *world = *state;
	const int64_t silent_from = world->time;
	const unsigned before = world->events[1];

	world->streams[1].held = true;
	run_for(world, 2500 * NS_PER_MS);
	assert_int_equal(world->time, silent_from);
	run_for(world, 2 * NS_PER_S);
	assert_keeps_up(world);

	int64_t covered = SYNTHETIC_EPOCH + silent_from;

	for (guint i = 0; i < world->losses->len; i++) {
		assert_int_equal(loss_at(world, i)->loss.cause, LOSS_STALL);
		assert_int_equal(loss_at(world, i)->cpu, 1);
		assert_int_equal(loss_at(world, i)->time, covered);
		covered = loss_at(world, i)->loss.until;
	}
	assert_int_equal(covered, SYNTHETIC_EPOCH + world->time);

	world->streams[1].held = false;
	run_for(world, NS_PER_S);
	g_array_set_size(world->losses, 0);
	run_for(world, NS_PER_S);
	assert_int_equal(world->losses->len, 0);
	/* Its backlog is counted, but only the last two seconds are delivered. */
	assert_uint_in_range(world->events[1] - before, 19, 20);
	assert_int_equal(world->trace_events,
			 world->streams[0].sequence + world->streams[1].sequence);
}

static void a_backlog_keeps_its_statedump_but_not_its_wake_ups(void **state)
{
	struct world *world = *state;
	struct fake_stream *stream = &world->streams[1];

	g_string_append(world->metadata,
			"event { name = sched_wakeup; id = 1; stream_id = 0;"
			" fields := struct { u32 _tid; }; };"
			"event { name = lttng_statedump_process_state; id = 2; stream_id = 0;"
			" fields := struct { u32 _tid; }; };");
	stream->held = true;
	stream->event_id = 1;
	run_for(world, 5 * TIMER);
	stream->event_id = 2;
	run_for(world, 5 * TIMER);
	stream->event_id = 0;
	run_for(world, 4 * NS_PER_S);
	stream->held = false;
	run_for(world, NS_PER_S);
	assert_keeps_up(world);
	assert_int_equal(world->kinds[EVENT_WAKEUP], 0);
	assert_int_equal(world->kinds[EVENT_THREAD_DUMP], 5);
	stream->event_id = 1;
	run_for(world, NS_PER_S);
	assert_int_equal(world->kinds[EVENT_WAKEUP], 10);
}

static void only_a_first_event_of_no_use_is_marked(void **state)
{
	struct world *world = *state;

	g_string_append(world->metadata, "event { name = other; id = 1; stream_id = 0;"
					 " fields := struct { u32 _tid; }; };");
	world->streams[0].event_id = world->streams[CPUS].event_id = 1;
	world->streams[CPUS].mode = world->streams[CPUS + 1].mode = BUSY;
	attach(world, 1);
	run_for(world, NS_PER_S);
	assert_keeps_up(world);
	assert_int_equal(world->kinds[EVENT_SKIPPED], 1);
}

static void a_frozen_host_is_no_stall(void **state)
{
	struct world *world = *state;

	world->streams[1].mode = SILENT;
	run_for(world, 2 * TIMER);
	world->streams[0].mode = SILENT;

	const int64_t frozen_at = world->time;

	run_for(world, 60 * NS_PER_S);
	assert_int_equal(world->time, frozen_at);
	world->streams[0].mode = BUSY;
	run_for(world, NS_PER_S);
	world->streams[1].mode = BUSY;
	run_for(world, 2 * NS_PER_S);
	assert_keeps_up(world);
	assert_int_equal(world->losses->len, 0);
}

static void a_rebooted_hosts_old_trace_is_not_missed(void **state)
{
	struct world *world = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(world->streams); i++)
		world->streams[i].mode = i < CPUS ? SILENT : BUSY;
	attach(world, 1);
	run_for(world, 4 * NS_PER_S);
	assert_keeps_up(world);
	assert_int_equal(world->events[CPUS], world->streams[CPUS].sequence);
	assert_int_equal(world->losses->len, 0);
}

/* Gives the second domain a uuid in its `trace` or its `clock`. */
static void set_other_uuid(struct world *world, const char *block)
{
	g_autofree char *with_uuid =
		g_strconcat(block, " uuid = \"11111111-2222-3333-4444-555555555555\";", NULL);

	world->other_metadata = g_string_new(world->metadata->str);
	assert_int_equal(g_string_replace(world->other_metadata, block, with_uuid, 1), 1);
}

static void nothing_of_a_replaced_trace_follows_the_new_ones_description(void **state)
{
	struct world *world = *state;

	/* One stream stops before the other, whose last events the merge has yet to pass. */
	world->streams[1].mode = SILENT;
	run_for(world, 5 * TIMER);
	for (size_t i = 0; i < G_N_ELEMENTS(world->streams); i++)
		world->streams[i].mode = i < CPUS ? SILENT : BUSY;

	const unsigned before = world->events[0];

	set_other_uuid(world, "trace {");
	attach(world, 1);
	run_for(world, NS_PER_S);
	assert_keeps_up(world);
	run_for(world, 4 * NS_PER_S);
	assert_int_equal(world->descriptions, 2);
	assert_int_equal(world->events[0], before);
	assert_int_equal(world->events[CPUS], world->streams[CPUS].sequence);
	assert_int_equal(world->losses->len, 0);
}

static void a_late_domain_is_read_from_its_beginning(void **state)
{
	struct world *world = *state;

	world->streams[CPUS].mode = BUSY;
	run_for(world, 2 * NS_PER_S);
	attach(world, 1);
	run_for(world, 4 * NS_PER_S);
	assert_keeps_up(world);
	assert_int_equal(world->events[CPUS], 60);
	/* Its other stream never had a packet. */
	assert_int_equal(world->losses->len, 0);
}

static void a_first_backlog_that_comes_too_late_is_a_loss(void **state)
{
	struct world *world = *state;

	world->streams[CPUS].mode = world->streams[CPUS + 1].mode = BUSY;
	world->streams[CPUS + 1].held = true;
	attach(world, 1);
	run_for(world, 5 * NS_PER_S);
	assert_int_equal(world->losses->len, 0);
	world->streams[CPUS + 1].held = false;
	run_for(world, NS_PER_S);
	assert_int_equal(world->losses->len, 1);
	assert_int_equal(loss_at(world, 0)->loss.cause, LOSS_STALL);
	assert_int_equal(loss_at(world, 0)->cpu, 1);
}

static void one_packet_at_a_wild_time_costs_only_itself(void **state)
{
	static const int64_t shifts[] = { 86400 * NS_PER_S, -500 * NS_PER_S, TIME_LIMIT };
	struct world *world = *state;

	for (guint i = 0; i < G_N_ELEMENTS(shifts); i++) {
		world->streams[1].shift = shifts[i];
		run_for(world, TIMER);
		world->streams[1].shift = 0;
		run_for(world, NS_PER_S);
		assert_keeps_up(world);
		assert_int_equal(world->events[1], world->streams[1].sequence - i - 1);
		assert_int_equal(world->losses->len, i + 1);
		assert_int_equal(loss_at(world, i)->loss.cause, LOSS_DAMAGE);
		assert_true(loss_at(world, i)->loss.until < SYNTHETIC_EPOCH + world->now);
	}
}

static uint64_t packets_lost(const struct world *world, int32_t cpu)
{
	uint64_t count = 0;

	for (guint i = 0; i < world->losses->len; i++) {
		assert_int_equal(loss_at(world, i)->loss.cause, LOSS_PACKETS);
		count += loss_at(world, i)->cpu == cpu ? loss_at(world, i)->loss.count : 0;
	}
	return count;
}

static void assert_accounts_for_everything(const struct world *world)
{
	assert_keeps_up(world);
	assert_int_equal(world->leaps, 0);
	for (int32_t cpu = 0; cpu < CPUS; cpu++)
		assert_int_equal(world->events[cpu] + packets_lost(world, cpu),
				 world->streams[cpu].sequence);
}

static void a_gap_of_any_length_is_a_loss_before_time_crosses_it(void **state)
{
	static const int64_t seconds[] = { 2, 11, 25, 3600 };
	struct world *world = *state;

	for (size_t i = 0; i < G_N_ELEMENTS(seconds); i++) {
		stay_away_for(world, seconds[i] * NS_PER_S);
		overwrite(world, 3);
		run_for(world, NS_PER_S);
		assert_accounts_for_everything(world);
	}
}

static void a_stream_that_is_closed_with_packets_unread_is_a_loss(void **state)
{
	struct world *world = *state;
	const int64_t closed_at = SYNTHETIC_EPOCH + world->time;

	world->streams[1].withholds = true;
	run_for(world, NS_PER_S);
	assert_keeps_up(world);
	assert_int_equal(world->losses->len, 1);
	assert_int_equal(loss_at(world, 0)->loss.cause, LOSS_CLOSED);
	assert_int_equal(loss_at(world, 0)->cpu, 1);
	assert_int_equal(loss_at(world, 0)->time, closed_at);
}

static void a_cut_at_any_moment_costs_nothing(void **state)
{
	struct world *world = *state;

	world->round_trip = NS_PER_MS;
	for (int64_t after = 1; after < 60; after++) {
		stay_away_for(world, 5 * TIMER);
		reconnect(world);
		run_for(world, after * world->round_trip);
	}
	world->round_trip = 0;
	run_for(world, 2 * NS_PER_S);
	assert_accounts_for_everything(world);
	assert_int_equal(world->losses->len, 0);
	assert_int_equal(world->descriptions, 1);
}

static void the_place_is_found_by_index_in_few_round_trips(void **state)
{
	struct world *world = *state;

	run_for(world, 600 * NS_PER_S);
	world->fetches = 0;
	world->round_trip = 10 * NS_PER_MS;
	reconnect(world);
	run_for(world, NS_PER_S);
	world->round_trip = 0;
	run_for(world, NS_PER_S);
	assert_accounts_for_everything(world);
	assert_int_equal(world->losses->len, 0);
	assert_uint_in_range(world->fetches, 1, 100);
}

static void what_the_ring_overwrote_during_a_cut_is_a_loss(void **state)
{
	struct world *world = *state;

	stay_away_for(world, 30 * NS_PER_S);
	reconnect(world);
	overwrite(world, 50);
	run_for(world, NS_PER_S);
	assert_accounts_for_everything(world);
	assert_int_equal(packets_lost(world, 0), 250);
}

static void finding_the_place_is_given_up_if_it_takes_too_long(void **state)
{
	struct world *world = *state;

	run_for(world, 600 * NS_PER_S);
	world->round_trip = NS_PER_S / 2;
	reconnect(world);
	run_for(world, 12 * NS_PER_S);
	assert_int_equal(world->viewing->end, SOURCE_BROKEN);
	assert_non_null(strstr(world->viewing->failure.message, "too long"));
}

static void another_trace_under_the_same_ids_is_not_resumed(void **state)
{
	struct world *world = *state;

	assert_int_equal(g_string_replace(world->metadata, "now", "new", 1), 1);
	reconnect(world);
	run_for(world, NS_PER_S);
	assert_int_equal(world->viewing->end, SOURCE_BROKEN);
	assert_non_null(strstr(world->viewing->failure.message, "other metadata"));
}

static void the_end_of_a_long_backlog_is_sighted(void **state)
{
	struct world *world = *state;

	stay_away_for(world, 300 * NS_PER_S);
	reconnect(world);
	world->round_trip = 20 * NS_PER_MS;
	run_for(world, 4 * NS_PER_S);
	assert_int_in_range(world->now - world->sighted, 0, 2 * NS_PER_S);
	assert_true(world->sighted - world->time > 250 * NS_PER_S);
	world->round_trip = 0;
	run_for(world, NS_PER_S);
	assert_accounts_for_everything(world);
	assert_int_equal(world->losses->len, 0);
}

static void another_boots_domain_is_let_go(void **state)
{
	struct world *world = *state;

	world->viewing->boot.bytes[0] = 0xaa;
	world->streams[CPUS].mode = world->streams[CPUS + 1].mode = BUSY;
	stay_away_for(world, TIMER);
	set_other_uuid(world, "clock {");
	attach(world, 1);
	run_for(world, 5 * NS_PER_S);
	assert_true(world->detached);
	assert_int_equal(world->disowned, 1);
	assert_int_equal(world->other_boot.bytes[0], 0x11);
	assert_int_equal(world->descriptions, 1);
	assert_int_equal(world->events[CPUS] + world->events[CPUS + 1], 0);
	assert_accounts_for_everything(world);
}

static void time_going_back_breaks_the_session(void **state)
{
	struct world *world = *state;

	world->streams[1].mode = IDLE;
	world->streams[0].shift = world->streams[1].shift = -60 * NS_PER_S;
	run_for(world, NS_PER_S);
	assert_true(world->viewing->over);
	assert_int_equal(world->viewing->end, SOURCE_BROKEN);
	assert_non_null(strstr(world->viewing->failure.message, "back in time"));
}

static void counts_losses_across_a_wrap(void **state)
{
	struct world *world = *state;

	world->streams[0].discarded = UINT32_MAX - 1;
	run_for(world, NS_PER_S);
	world->streams[0].discarded = 3;
	world->streams[0].sequence += 2;
	run_for(world, NS_PER_S);
	assert_int_equal(world->losses->len, 3);
	assert_int_equal(loss_at(world, 1)->loss.count, 5);
	assert_int_equal(loss_at(world, 1)->loss.until - loss_at(world, 1)->time, TIMER);
	assert_int_equal(loss_at(world, 2)->loss.cause, LOSS_PACKETS);
	assert_int_equal(loss_at(world, 2)->loss.count, 2);
}

static void metadata_grows_or_is_refused(void **state)
{
	struct world *world = *state;

	g_string_append(world->metadata, "event { name = kvm_x86_entry; id = 1;");
	run_for(world, NS_PER_S);
	g_string_append(world->metadata, "stream_id = 0; };");
	run_for(world, NS_PER_S);
	assert_keeps_up(world);
	assert_int_equal(world->descriptions, 2);
	assert_int_equal(world->events[0], world->streams[0].sequence);
	g_string_append(world->metadata, "typedef u8 byte;");
	run_for(world, NS_PER_S);
	assert_int_equal(world->viewing->metadata_status, METADATA_UNSUPPORTED);
	assert_int_equal(world->viewing->end, SOURCE_REFUSED);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(delivers_promptly_and_ends_with_the_tail),
		TEST(only_lasting_errors_close_a_domain),
		TEST(polls_an_idle_stream_about_once_a_period),
		TEST(a_silent_stream_is_left_out_until_it_moves),
		TEST(a_backlog_keeps_its_statedump_but_not_its_wake_ups),
		TEST(only_a_first_event_of_no_use_is_marked),
		TEST(a_frozen_host_is_no_stall),
		TEST(a_rebooted_hosts_old_trace_is_not_missed),
		TEST(nothing_of_a_replaced_trace_follows_the_new_ones_description),
		TEST(a_late_domain_is_read_from_its_beginning),
		TEST(a_first_backlog_that_comes_too_late_is_a_loss),
		TEST(one_packet_at_a_wild_time_costs_only_itself),
		TEST(a_gap_of_any_length_is_a_loss_before_time_crosses_it),
		TEST(a_stream_that_is_closed_with_packets_unread_is_a_loss),
		TEST(a_cut_at_any_moment_costs_nothing),
		TEST(the_place_is_found_by_index_in_few_round_trips),
		TEST(what_the_ring_overwrote_during_a_cut_is_a_loss),
		TEST(finding_the_place_is_given_up_if_it_takes_too_long),
		TEST(another_trace_under_the_same_ids_is_not_resumed),
		TEST(the_end_of_a_long_backlog_is_sighted),
		TEST(another_boots_domain_is_let_go),
		TEST(time_going_back_breaks_the_session),
		TEST(counts_losses_across_a_wrap),
		TEST(metadata_grows_or_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
