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

/* Each busy stream sends a packet of one event on every tick; each idle one a beacon. */
struct fake_stream {
	enum {
		BUSY,
		IDLE,
		SILENT
	} mode;
	GQueue packets;
	GByteArray *current;
	uint64_t sequence, beacon;
	uint32_t discarded;
	int64_t shift; /* added to its times */
	uint32_t event_id;
	bool held; /* its packets are kept from the viewer */
};

struct world {
	struct viewing *viewing;
	GQueue requests;
	struct fake_stream streams[DOMAINS * CPUS];
	GString *metadata;
	GString *other_metadata; /* the second domain's, if it differs */
	size_t metadata_sent[DOMAINS];
	bool closed;
	unsigned errors; /* that requests for new streams are yet to get */
	int64_t now, next_tick, wake;

	int64_t time; /* delivered, in cycles */
	int64_t worst_delay;
	unsigned events[DOMAINS * CPUS], polls, descriptions;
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
	g_clear_pointer(&stream->current, g_byte_array_unref);
	stream->current = stream->held ? NULL : g_queue_pop_head(&stream->packets);
	if (stream->current) {
		const uint8_t *bytes = stream->current->data;
		const uint64_t bits = (uint64_t) stream->current->len * 8;

		reply.status = VIEWER_OK;
		reply.index = (struct viewer_index){ 0, bits, bits, load_le64(bytes + 8),
						     load_le64(bytes + 16) };
	} else if (world->closed) {
		reply.status = INDEX_HANG_UP;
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

	if (request->command == VIEWER_ATTACH) {
		announce(records, request->id);
		reply.data = records[0];
		reply.count = CPUS + 1;
	} else if (request->command == VIEWER_NEXT_INDEX) {
		reply = next_index(world, request->id);
	} else if (request->command == VIEWER_GET_PACKET) {
		reply.data = world->streams[request->id].current->data + request->offset;
		reply.count = request->length;
	} else if (request->command == VIEWER_GET_METADATA) {
		size_t *sent = &world->metadata_sent[request->id - METADATA_ID];
		const GString *metadata = metadata_of(world, request->id - METADATA_ID);

		reply.data = (const uint8_t *) metadata->str + *sent;
		reply.count = metadata->len - *sent;
		reply.status = reply.count ? VIEWER_OK : METADATA_NOTHING_NEW;
		*sent = metadata->len;
	} else if (request->command == VIEWER_NEW_STREAMS && world->errors) {
		reply.status = STREAMS_ERROR;
		world->errors--;
	} else if (request->command == VIEWER_NEW_STREAMS && world->closed) {
		reply.status = STREAMS_HANG_UP;
	}
	viewing_take_reply(world->viewing, request, &reply, world->now);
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
		for (guint count = world->requests.length; count; count--) {
			g_autofree struct viewer_request *request =
				g_queue_pop_head(&world->requests);

			answer(world, request);
		}
		world->wake = viewing_step(world->viewing, world->now);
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
		world->time = event->time - SYNTHETIC_EPOCH;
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
	const struct source_sink sink = { ignore, on_described, on_delivered, ignore,
					  .context = world };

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
		g_clear_pointer(&world->streams[i].current, g_byte_array_unref);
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
	assert_in_range(world->now - world->time, 0, TIMER * 5 / 4);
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
	assert_in_range(world->worst_delay, TIMER / 2, TIMER / 2 + TIMER / STEPS_PER_PERIOD);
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
	assert_in_range(world->now - world->time, 0, 2 * TIMER);
	assert_in_range(world->polls, CPUS * 100, CPUS * 115);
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
	assert_in_range(world->events[1] - before, 19, 20);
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(delivers_promptly_and_ends_with_the_tail, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(only_lasting_errors_close_a_domain, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(polls_an_idle_stream_about_once_a_period, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_silent_stream_is_left_out_until_it_moves, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_backlog_keeps_its_statedump_but_not_its_wake_ups,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(only_a_first_event_of_no_use_is_marked, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(a_frozen_host_is_no_stall, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_rebooted_hosts_old_trace_is_not_missed, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(
			nothing_of_a_replaced_trace_follows_the_new_ones_description, set_up,
			tear_down),
		cmocka_unit_test_setup_teardown(a_late_domain_is_read_from_its_beginning, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(one_packet_at_a_wild_time_costs_only_itself, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(time_going_back_breaks_the_session, set_up,
						tear_down),
		cmocka_unit_test_setup_teardown(counts_losses_across_a_wrap, set_up, tear_down),
		cmocka_unit_test_setup_teardown(metadata_grows_or_is_refused, set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
