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
	struct source source;
	struct source_sink reader; /* zeroed while none is open */
	unsigned readers_opened;
} world;

static const struct relay_session entry = {
	.id = 1, .live_timer_us = 100000, .streams = 4, .host = "hv", .name = "s"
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
	(void) source;
	world.reader = (struct source_sink){ 0 };
}

static struct source *open_reader(struct ev_loop *loop, const struct relay_address *relay,
				  const struct relay_session *domains, size_t domain_count,
				  const struct reader_options *options,
				  const struct source_sink *sink)
{
	static const struct source_operations operations = { .close = close_source };

	(void) loop, (void) relay, (void) domains, (void) domain_count, (void) options;
	world.source = (struct source){ .operations = &operations, .name = "scripted" };
	world.reader = *sink;
	world.readers_opened++;
	return &world.source;
}

static void list(size_t count)
{
	world.listing.listed(world.listing.context, &entry, count);
}

static void deliver(void)
{
	const struct event event = { .time = AT(world.trace_ms), .kind = EVENT_TIME };

	world.reader.delivered(world.reader.context, &(struct event_batch){ &event, 1, "", 0 });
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
	world.reader.ended(world.reader.context, end,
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
						open_reader, NULL };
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
	world.reader.attached(world.reader.context);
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
		if (world.reader.ended) {
			longest_pause = last_try ? world.now_ms - last_try : 0;
			last_try = world.now_ms;
			end_reader(SOURCE_BROKEN);
		}
		pass(LISTING_PERIOD_MS, 0);
	}
	assert_int_equal(longest_pause, 4000);
	assert_in_range(world.readers_opened, 15, 21);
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
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
