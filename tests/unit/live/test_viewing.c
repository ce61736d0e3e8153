/* A live session from a near relay: delay, stalls, damage and cuts. */
#include "tests/unit/live/world.h"

static void assert_keeps_up(const struct world *world)
{
	assert_false(world->viewing->over);
	assert_int_in_range(world->now - world->time, 0, TIMER * 5 / 4);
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

static void a_session_that_ends_meanwhile_loses_only_the_stream_that_went_ahead(void **state)
{
	struct world *world = *state;

	stay_away_for(world, 300 * NS_PER_S);
	reconnect(world);
	world->round_trip = 20 * NS_PER_MS;
	for (int i = 0; i < 300 && !world->viewing->scout.ahead; i++)
		run_for(world, world->round_trip);
	assert_true(world->viewing->scout.ahead);
	world->streams[0].mode = world->streams[1].mode = SILENT;
	world->closed = true;
	run_for(world, 100 * NS_PER_S);
	assert_true(world->viewing->over);
	assert_int_equal(world->viewing->end, SOURCE_FINISHED);
	assert_int_equal(world->events[0], world->streams[0].sequence);
	assert_true(world->losses->len > 0);
	for (guint i = 0; i < world->losses->len; i++)
		assert_int_equal(loss_at(world, i)->cpu, 1);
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
	assert_true(world->detached[1]);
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(delivers_promptly_and_ends_with_the_tail),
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
		TEST(a_session_that_ends_meanwhile_loses_only_the_stream_that_went_ahead),
		TEST(another_boots_domain_is_let_go),
		TEST(time_going_back_breaks_the_session),
		TEST(counts_losses_across_a_wrap),
		TEST(metadata_grows_or_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
