/* A watcher against a scripted relay and reader, on a clock that only the test moves. */
#include "src/watch/fleet.h"
#include "tests/unit/src/rig.h"

#define LISTING_PERIOD_MS 250
#define URL "net://relay/host/hv/s"

static struct world {
	struct rig rig;
	struct watch watch;
	struct fleet *fleet;
	int64_t now_ms, trace_ms;
	struct listing_sink listing;
	struct reader {
		struct source source;
		struct source_sink sink; /* zeroed while it is not open */
		struct reader_options options;
		bool paused;
	} reader, other; /* of the first entry, and of the second */
	unsigned readers_opened, resumed;
} world;

static const struct relay_session entries[] = {
	{ .id = 1, .live_timer_us = 100000, .streams = 4, .host = "hv", .name = "s" },
	{ .id = 2, .live_timer_us = 100000, .streams = 4, .host = "hv", .name = "s" },
};

static const struct trace_info traces[] = {
	{ .uuid = { 1 }, .boot.bytes = { 0xaa, 0xaa, 0xaa, 0xaa } },
	{ .uuid = { 2 }, .boot.bytes = { 0xbb, 0xbb, 0xbb, 0xbb } },
};

static int64_t read_clock(void)
{
	return AT(world.now_ms);
}

static struct listing *open_listing(struct ev_loop *loop, const struct relay_address *relay,
				    double period, const struct listing_sink *sink)
{
	(void) loop, (void) relay, (void) period;
	world.listing = *sink;
	return NULL;
}

static void close_listing(struct listing *listing)
{
	(void) listing;
}

static void close_source(struct source *source)
{
	*(struct reader *) source = (struct reader){ 0 };
}

static void pause_source(struct source *source, bool paused)
{
	((struct reader *) source)->paused = paused;
}

static void resume_source(struct source *source)
{
	(void) source;
	world.resumed++;
}

static bool add_domain(struct source *source, const struct relay_session *domain)
{
	(void) source, (void) domain;
	return true;
}

static struct source *open_reader(struct ev_loop *loop, const struct relay_address *relay,
				  const struct relay_session *domains, size_t domain_count,
				  const struct reader_options *options,
				  const struct source_sink *sink)
{
	static const struct source_operations operations = { .pause = pause_source,
							     .close = close_source,
							     .resume = resume_source };
	struct reader *reader = domains->id == entries[0].id ? &world.reader : &world.other;

	(void) loop, (void) relay, (void) domain_count;
	*reader = (struct reader){
		{ .operations = &operations, .name = "scripted" }, *sink, *options, false
	};
	world.readers_opened++;
	return &reader->source;
}

static void list(size_t count)
{
	world.listing.listed(world.listing.context, entries, count);
}

static void deliver_from(const struct reader *reader)
{
	const struct event event = { .time = AT(world.trace_ms), .kind = EVENT_TIME };

	reader->sink.delivered(reader->sink.context, &(struct event_batch){ &event, 1, "", 0 });
}

static void deliver(void)
{
	deliver_from(&world.reader);
}

/* A reader that is not behind, of a host that is alive or not. */
static void poll_with(const struct reader *reader, bool alive)
{
	if (reader->paused || !reader->sink.ended)
		return;
	if (alive)
		deliver_from(reader);
	reader->sink.caught_up(reader->sink.context);
}

/* The relay lists so many entries throughout. Only the first one's host may be dead. */
static void pass_polling(int64_t ms, size_t count, bool alive)
{
	for (; ms > 0; ms -= LISTING_PERIOD_MS) {
		world.now_ms += LISTING_PERIOD_MS;
		world.trace_ms += LISTING_PERIOD_MS;
		poll_with(&world.reader, alive);
		poll_with(&world.other, true);
		list(count);
	}
}

/* The relay lists the session throughout. Its trace moves at `percent` of the wall clock's pace. */
static void pass(int64_t ms, int64_t percent)
{
	for (; ms > 0; ms -= LISTING_PERIOD_MS) {
		world.now_ms += LISTING_PERIOD_MS;
		world.trace_ms += LISTING_PERIOD_MS * percent / 100;
		if (percent)
			deliver();
		list(1);
	}
}

static void end_reader(enum source_end end)
{
	world.reader.sink.ended(world.reader.sink.context, end,
				end == SOURCE_FINISHED ? NULL : &(struct failure){ "it broke" });
}

/* The records so far, each as its rule and then its reason, or else its state. */
static void expect(const char *wanted)
{
	g_autoptr(GString) told = g_string_new(NULL);
	const json_t *record;
	size_t i;

	json_array_foreach (world.rig.records, i, record)
		g_string_append_printf(told, "%s%s %s", i ? ", " : "",
				       json_get_text(record, "rule", ""),
				       json_get_text(record, "reason", "firing"));
	assert_string_equal(told->str, wanted);
}

static int set_up(void **state)
{
	static const struct outside outside = { read_clock, open_listing, close_listing,
						open_reader, add_domain };
	struct monitor *monitor = &world.rig.monitor;

	(void) state;
	world = (struct world){ 0 };
	rig_open(&world.rig,
		 (const char *[]){ "schedwatch.source=" URL, "schedwatch.quiet=yes", NULL });
	monitor->analysis.alerts.wall_clock = read_clock;
	world.watch =
		(struct watch){ &monitor->runtime, &monitor->analysis,
				settings_of(&monitor->config->settings, &watch_options), &outside };
	world.fleet = fleet_new(&world.watch);
	list(1);
	world.reader.sink.attached(world.reader.sink.context);
	world.reader.sink.described(world.reader.sink.context, &traces[0]);
	pass(1000, 100);
	return 0;
}

static int tear_down(void **state)
{
	(void) state;
	g_clear_pointer(&world.fleet, fleet_free);
	rig_close(&world.rig);
	return 0;
}

static void silence_is_an_outage_until_data_flows(void **state)
{
	(void) state;
	pass(4750, 0);
	expect("");
	pass(250, 0);
	expect("source_down firing");
	pass(250, 100);
	expect("source_down firing, source_down recovered");
}

static void a_source_that_thaws_and_ends_between_listings_has_recovered(void **state)
{
	(void) state;
	pass(6000, 0);
	world.trace_ms += 6000;
	deliver();
	end_reader(SOURCE_FINISHED);
	list(0);
	expect("source_down firing, source_down recovered");
}

static void a_source_that_thaws_just_before_the_watcher_stops_has_recovered(void **state)
{
	(void) state;
	pass(6000, 0);
	deliver();
	g_clear_pointer(&world.fleet, fleet_free);
	expect("source_down firing, source_down recovered");
}

static void a_source_that_ends_frozen_has_not_recovered(void **state)
{
	(void) state;
	pass(6000, 0);
	end_reader(SOURCE_FINISHED);
	list(0);
	expect("source_down firing, source_down source_ended");
}

static void a_pause_of_the_watcher_is_no_silence(void **state)
{
	(void) state;
	world.now_ms += 60000;
	list(1);
	expect("");
}

static void a_dead_relay_is_one_alert_and_not_one_for_each_session(void **state)
{
	(void) state;
	end_reader(SOURCE_BROKEN);
	for (int second = 0; second < 20; second++) {
		world.now_ms += 1000;
		world.listing.failed(world.listing.context, &(struct failure){ "refused" });
	}
	expect("source_down firing");
	list(1);
	expect("source_down firing, source_down recovered");
	assert_int_equal(world.readers_opened, 2);
}

static void a_reader_that_keeps_breaking_is_tried_ever_more_rarely(void **state)
{
	int64_t last_try = 0, longest_pause = 0;

	(void) state;
	while (world.now_ms < 61000) {
		if (world.reader.sink.ended) {
			longest_pause = last_try ? world.now_ms - last_try : 0;
			last_try = world.now_ms;
			end_reader(SOURCE_BROKEN);
		}
		pass(LISTING_PERIOD_MS, 0);
	}
	assert_int_equal(longest_pause, 4000);
	assert_uint_in_range(world.readers_opened, 15, 21);
	expect("source_down firing");
}

static void lag_fires_and_clears_when_analysis_has_caught_up(void **state)
{
	(void) state;
	pass(19000, 50);
	expect("");
	pass(3000, 50);
	expect("source_lagging firing");
	pass(12000, 200);
	expect("source_lagging firing, source_lagging recovered");
}

static void a_named_session_is_missed_after_five_seconds(void **state)
{
	(void) state;
	end_reader(SOURCE_FINISHED);
	for (int listings = 1; listings <= 5000 / LISTING_PERIOD_MS; listings++) {
		expect("");
		world.now_ms += LISTING_PERIOD_MS;
		list(0);
	}
	expect("source_down firing");
}

static const struct session *session_at(guint index)
{
	/* The first is the rig's own. */
	assert_true(index + 1 < world.watch.analysis->sessions->len);
	return world.watch.analysis->sessions->pdata[index + 1];
}

static guint session_count(void)
{
	return world.watch.analysis->sessions->len - 1;
}

static void a_reader_that_kept_its_place_is_resumed_with_no_loss(void **state)
{
	(void) state;
	world.reader.source.resumable = true;
	end_reader(SOURCE_BROKEN);
	list(1);
	world.reader.sink.attached(world.reader.sink.context);
	pass(1000, 100);
	assert_int_equal(world.readers_opened, 1);
	assert_int_equal(world.resumed, 1);
	expect("source_down firing, source_down recovered");
}

static void replace_reader(void)
{
	end_reader(SOURCE_BROKEN);
	list(1);
	world.reader.sink.attached(world.reader.sink.context);
}

static void a_new_reader_follows_a_loss(void **state)
{
	(void) state;
	replace_reader();
	assert_false(world.reader.options.from_start);
	world.trace_ms += 60000;
	pass(500, 100);
	expect("source_down firing, source_down recovered, trace_loss firing");
}

static void a_session_that_goes_during_a_cut_is_a_loss(void **state)
{
	(void) state;
	world.reader.source.resumable = true;
	end_reader(SOURCE_BROKEN);
	list(0);
	expect("trace_loss firing, trace_loss source_ended");
}

static void what_a_new_reader_repeats_is_left_out(void **state)
{
	(void) state;
	pass(20000, 100);

	const struct model *model = &session_at(0)->host->model;
	const int64_t began = model->began, reached = model->now;

	replace_reader();
	world.trace_ms = 0;
	pass(2000, 1000);
	assert_int_equal(session_at(0)->host->model.now, reached);
	pass(250, 1000);
	assert_int_equal(session_at(0)->host->model.began, began);
	assert_int_equal(session_at(0)->host->model.now, AT(world.trace_ms));
}

static void a_new_reader_that_stays_in_the_past_starts_afresh(void **state)
{
	(void) state;
	pass(20000, 100);
	replace_reader();
	world.trace_ms = 0;
	pass_polling(1000, 1, true);
	assert_int_equal(session_at(0)->host->model.now, AT(world.trace_ms));
}

static void a_trace_that_replaced_ours_during_a_cut_is_read_from_its_start(void **state)
{
	(void) state;
	replace_reader();
	world.reader.sink.described(world.reader.sink.context,
				    &(struct trace_info){ .uuid = { 9 }, .boot = traces[0].boot });
	world.now_ms += 1000;
	pass(250, 100);
	assert_int_equal(world.readers_opened, 3);
	assert_true(world.reader.options.from_start);
}

static void a_session_that_appears_during_an_outage_is_read_from_its_start(void **state)
{
	(void) state;
	assert_false(world.reader.options.from_start);
	end_reader(SOURCE_FINISHED);
	list(0);
	world.listing.failed(world.listing.context, &(struct failure){ "refused" });
	list(1);
	assert_true(world.reader.options.from_start);
}

static void lag_counts_from_the_newest_data_that_was_sighted(void **state)
{
	(void) state;
	world.reader.sink.sighted(world.reader.sink.context, AT(world.trace_ms + 60000));
	pass(1000, 100);
	assert_int_equal(session_at(0)->scope.view.health->lag_ns, MS(60000));
	pass(7250, 1000);
	expect("source_lagging firing, source_lagging recovered");
}

static void another_boot_appears(void)
{
	list(2);
	world.reader.sink.disowned(world.reader.sink.context, entries[1].id, &traces[1].boot);
	list(2);
	assert_true(world.other.options.from_start);
	world.other.sink.attached(world.other.sink.context);
	world.other.sink.described(world.other.sink.context, &traces[1]);
	assert_int_equal(session_count(), 1);
}

static void a_living_namesake_is_watched_apart(void **state)
{
	(void) state;
	another_boot_appears();
	pass_polling(1500, 2, true);
	assert_null(session_at(0)->scope.view.boot);
	assert_string_equal(session_at(1)->scope.view.boot, "bbbbbbbb");
	expect("");
	/* Having lived beside the other, it is missed rather than taken to have rebooted. */
	pass_polling(6000, 2, false);
	assert_int_equal(session_count(), 2);
	expect("source_down firing");
}

static void a_reboot_ends_the_old_session_and_is_no_clash(void **state)
{
	(void) state;
	pass_polling(2000, 1, false);
	another_boot_appears();
	pass_polling(10000, 2, false);
	assert_int_equal(session_count(), 1);
	assert_memory_equal(&session_at(0)->boot, &traces[1].boot, sizeof(struct boot_id));
	assert_null(session_at(0)->scope.view.boot);
	expect("");
}

static void a_host_that_only_seemed_to_have_rebooted_is_watched_again(void **state)
{
	a_reboot_ends_the_old_session_and_is_no_clash(state);
	pass_polling(500, 2, true);
	assert_string_equal(session_at(1)->scope.view.boot, "aaaaaaaa");
	assert_int_equal(session_at(1)->host->model.now, AT(world.trace_ms));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(silence_is_an_outage_until_data_flows),
		TEST(a_source_that_thaws_and_ends_between_listings_has_recovered),
		TEST(a_source_that_thaws_just_before_the_watcher_stops_has_recovered),
		TEST(a_source_that_ends_frozen_has_not_recovered),
		TEST(a_pause_of_the_watcher_is_no_silence),
		TEST(a_dead_relay_is_one_alert_and_not_one_for_each_session),
		TEST(a_reader_that_keeps_breaking_is_tried_ever_more_rarely),
		TEST(lag_fires_and_clears_when_analysis_has_caught_up),
		TEST(a_named_session_is_missed_after_five_seconds),
		TEST(a_reader_that_kept_its_place_is_resumed_with_no_loss),
		TEST(a_new_reader_follows_a_loss),
		TEST(a_session_that_goes_during_a_cut_is_a_loss),
		TEST(what_a_new_reader_repeats_is_left_out),
		TEST(a_new_reader_that_stays_in_the_past_starts_afresh),
		TEST(a_trace_that_replaced_ours_during_a_cut_is_read_from_its_start),
		TEST(a_session_that_appears_during_an_outage_is_read_from_its_start),
		TEST(lag_counts_from_the_newest_data_that_was_sighted),
		TEST(a_living_namesake_is_watched_apart),
		TEST(a_reboot_ends_the_old_session_and_is_no_clash),
		TEST(a_host_that_only_seemed_to_have_rebooted_is_watched_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
