#include "src/watch/watch.h"

#include "live/system/clock.h"
#include "src/util/text.h"

#define AT(member) offsetof(struct watch_settings, member)

const struct outside real_outside = { clock_monotonic_ns, listing_open, listing_close,
				      reader_open_live, reader_add_domain };

static bool check_source(const char *value, struct failure *failure)
{
	struct live_url url;

	return url_parse(value, &url, failure);
}

static bool check_feed_url(const char *value, struct failure *failure)
{
	struct relay_address control;
	uint16_t data_port;

	return url_parse_feed(value, &control, &data_port, failure);
}

static bool check_session_name(const char *value, struct failure *failure)
{
	return (strlen(value) < 128 && !strpbrk(value, "/*?[\\")) ||
	       failure_set(failure, "'%s' cannot name a session; use under 128 plain characters",
			   value);
}

/* `value` is NULL for a flag, and `meaning` is what yes then stands for. */
static bool take_wish(enum wish *wish, bool meaning, const char *value, struct failure *failure)
{
	bool yes = true;

	if (value && text_same_key(value, "auto"))
		*wish = WISH_NONE;
	else if (!value || units_parse_switch(value, &yes, failure))
		*wish = yes == meaning ? WISH_YES : WISH_NO;
	else
		return false;
	return true;
}

static bool take_interrupts(void *values, const char *value, struct failure *failure)
{
	return take_wish(&((struct watch_settings *) values)->interrupts, true, value, failure);
}

static bool take_no_interrupts(void *values, const char *value, struct failure *failure)
{
	return take_wish(&((struct watch_settings *) values)->interrupts, false, value, failure);
}

static bool finish(void *values, struct failure *failure)
{
	const struct watch_settings *settings = values;

	return !settings->stream_to || settings->local ||
	       failure_set(failure, "stream-to sends this machine's trace; add --local");
}

/* clang-format off */
static const struct option_row rows[] = {
	{ { "source", "URL", NULL, 0 },
	  0, OPTION_LIST, AT(sources), .check = check_source },
	{ { "until-end", NULL, "Wait for the sessions, and exit when they end", 0 },
	  FOR_WATCH, OPTION_SWITCH, .offset = AT(until_end) },
	{ { "local", NULL, "Set up tracing of this machine, and watch it", 0 },
	  FOR_WATCH, OPTION_SWITCH, .offset = AT(local) },
	{ { "stream-to", "URL", "With --local: only stream, to that relay", 0 },
	  FOR_WATCH, OPTION_TEXT, AT(stream_to), .check = check_feed_url },
	{ { "tracer", "auto|lttng|ebpf", "With --local: what traces the kernel", 0 },
	  FOR_WATCH, OPTION_CHOICE, .offset = AT(tracer) },
	{ { "interrupts", NULL, "With --local: trace interrupts and wakers (with eBPF)", 0 },
	  FOR_WATCH, OPTION_ACTION, .act = take_interrupts },
	{ { "no-interrupts", NULL, "With --local: leave those out (with LTTng)", 0 },
	  FOR_WATCH, OPTION_ACTION, .act = take_no_interrupts },
	{ { "kvm-events", NULL, "With --local: trace guest entries and exits too", 0 },
	  FOR_WATCH, OPTION_SWITCH, .offset = AT(kvm_events) },
	{ { "domains", "auto|kernel|user|both", "With --local: what to trace", 0 },
	  FOR_WATCH, OPTION_CHOICE, .offset = AT(domains) },
	{ { "local-session", "NAME", "With --local: the session's name (schedwatch)", 0 },
	  FOR_WATCH, OPTION_TEXT, AT(local_session), "schedwatch", .check = check_session_name },
	{ { "local-relay", "URL", "With --local: net://127.0.0.1:CONTROL:DATA", 0 },
	  FOR_WATCH, OPTION_TEXT, AT(local_relay), "net://127.0.0.1", .check = check_feed_url },
	{ { "local-live-port", "PORT", "With --local: that relay's live port (5344)", 0 },
	  FOR_WATCH, OPTION_QUANTITY, AT(local_live_port), "5344", UNIT_COUNT, 1, .most = 65535 },
	{ { "live-timer", "TIME", "With --local: how often data is sent (100ms)", 0 },
	  FOR_WATCH, OPTION_QUANTITY, AT(live_timer), "100ms", UNIT_DURATION, 1e6, .most = 60e9 },
	{ { "disk-limit", "SIZE", "With --local: the most disk that a relay takes", 0 },
	  FOR_WATCH, OPTION_QUANTITY, AT(disk_limit), NULL, UNIT_BYTES, 0x1p20, .most = 1e18 },
	{ .uses = 0 },
};
/* clang-format on */

const struct option_group watch_options = { rows, sizeof(struct watch_settings), .finish = finish };
