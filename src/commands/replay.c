#include "live/replay/replay.h"
#include "providers/event.h"
#include "src/commands/commands.h"
#include "src/util/cli.h"
#include "src/util/log.h"
#include "src/util/units.h"

#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>

#define DEFAULT_LIVE_TIMER_US 100000
/* The relay's own limits, less the terminator. */
#define HOST_LENGTH_LIMIT 63
#define SESSION_LENGTH_LIMIT 254

enum {
	RELAY,
	CONTROL_PORT,
	DATA_PORT,
	LIVE_PORT,
	HOST,
	SESSION,
	SPEED,
	EARLY,
	LIVE_TIMER,
	HOLD,
	NO_WAIT,
	QUIET,
};

static const struct cli_option option_table[] = {
	[RELAY] = { "relay", "URL", "net://RELAY[:CONTROL[:DATA]] (net://127.0.0.1)", 0 },
	[CONTROL_PORT] = { "control-port", "PORT", "The relay's control port (5342)", 'C' },
	[DATA_PORT] = { "data-port", "PORT", "Its data port (5343)", 'D' },
	[LIVE_PORT] = { "live-port", "PORT", "Its port for viewers (5344)", 'L' },
	[HOST] = { "host", "NAME", "The host's name on the relay (as recorded)", 'H' },
	[SESSION] = { "session", "NAME", "The session's name (as recorded)", 'S' },
	[SPEED] = { "speed", "N|max", "How many times faster than real time (1)", 0 },
	[EARLY] = { "early", NULL, "Send packets as they begin, if they are long", 0 },
	[LIVE_TIMER] = { "live-timer", "TIME", "The session's live timer (100ms)", 0 },
	[HOLD] = { "hold", "TIME|inf", "Stay open this long after the end (0)", 0 },
	[NO_WAIT] = { "no-wait", NULL, "Start without waiting for a viewer", 0 },
	[QUIET] = { "quiet", NULL, "Log only errors", 'q' },
	{ 0 },
};

struct arguments {
	struct replay_options options;
	uint16_t control_port, data_port; /* these win over the URL's; 0 if not given */
};

static bool take_port(const char *text, uint16_t *port, struct failure *failure)
{
	int64_t number;

	if (!units_parse_integer(text, 1, UINT16_MAX, &number, failure))
		return false;
	*port = (uint16_t) number;
	return true;
}

static bool take_relay(const char *text, struct replay_options *options, struct failure *failure)
{
	g_autofree char *url = g_strconcat(strstr(text, "://") ? "" : "net://", text, NULL);

	return url_parse_feed(url, &options->control, &options->data_port, failure);
}

/* The relay makes directories of these names. */
static bool check_name(const char *name, size_t limit, struct failure *failure)
{
	if (*name && *name != '.' && !strpbrk(name, "/\\") && strlen(name) <= limit)
		return true;
	return failure_set(failure,
			   "a relay refuses the name '%s'; choose one of 1 to %zu bytes, with no "
			   "slash and no leading dot",
			   name, limit);
}

static bool take_speed(const char *text, double *speed, struct failure *failure)
{
	*speed = 0;
	if (!strcmp(text, "max") || (units_parse(text, UNIT_FACTOR, speed, failure) && *speed > 0))
		return true;
	return failure_set(failure, "'%s' is not a speed; write one such as 1, 0.5, 4x or max",
			   text);
}

/* A bare number is in `usual_unit`, as other LTTng tools take it. */
static bool take_duration(const char *text, const char *usual_unit, double *ns,
			  struct failure *failure)
{
	const bool bare = *text && !text[strspn(text, "0123456789.")];
	g_autofree char *whole = g_strconcat(text, bare ? usual_unit : "", NULL);

	return units_parse(whole, UNIT_DURATION, ns, failure);
}

static bool take_live_timer(const char *text, uint32_t *timer_us, struct failure *failure)
{
	double ns;

	if (!take_duration(text, "us", &ns, failure))
		return false;
	if (ns < NS_PER_MS || ns > 3600 * NS_PER_S)
		return failure_set(failure, "'%s' is out of range; choose from 1ms to 3600s", text);
	*timer_us = (uint32_t) (ns / 1000);
	return true;
}

static bool take_hold(const char *text, int64_t *hold_ns, struct failure *failure)
{
	double ns = (double) TIME_LIMIT;

	if (strcmp(text, "inf") != 0 && !take_duration(text, "s", &ns, failure))
		return false;
	*hold_ns = (int64_t) MIN(ns, (double) TIME_LIMIT);
	return true;
}

static bool take_option(void *context, size_t index, const char *value, struct failure *failure)
{
	struct arguments *arguments = context;
	struct replay_options *options = &arguments->options;

	switch (index) {
	case RELAY:
		return take_relay(value, options, failure);
	case CONTROL_PORT:
		return take_port(value, &arguments->control_port, failure);
	case DATA_PORT:
		return take_port(value, &arguments->data_port, failure);
	case LIVE_PORT:
		return take_port(value, &options->live_port, failure);
	case HOST:
		options->host = value;
		return check_name(value, HOST_LENGTH_LIMIT, failure);
	case SESSION:
		options->session = value;
		return check_name(value, SESSION_LENGTH_LIMIT, failure);
	case SPEED:
		return take_speed(value, &options->speed, failure);
	case LIVE_TIMER:
		return take_live_timer(value, &options->live_timer_us, failure);
	case HOLD:
		return take_hold(value, &options->hold_ns, failure);
	case EARLY:
		options->early = true;
		return true;
	case NO_WAIT:
		options->wait = false;
		return true;
	default:
		log_set_level(LEVEL_ERROR);
		return true;
	}
}

static const struct cli_command command = {
	.name = "replay",
	.operands = "DIR",
	.description =
		"Streams a recorded trace into lttng-relayd as a live session, to try rules\n"
		"and hooks on it. It starts once a viewer has attached.",
	.examples = "  schedwatch replay trace/\n"
		    "  schedwatch replay trace/ --speed 4x --host hv2\n"
		    "  schedwatch replay trace/ --relay net://relay:6342:6343 --live-port 6344\n",
	.options = option_table,
	.take = take_option,
};

static void on_stage(void *context, enum replay_stage stage)
{
	const struct replay_options *options = context;
	struct relay_address live = options->control;

	live.port = options->live_port;

	g_autofree char *url = url_format(&live, options->host, options->session);

	if (stage == REPLAY_OFFERED)
		log_info("%s: schedwatch watch %s",
			 options->wait ? "waiting for a viewer" : "to see the session", url);
	else
		log_info("%s", stage == REPLAY_PLAYING ? "playing" : "played to the end");
}

/* Readable after a signal that asks to stop. It lasts as long as the process. */
static int open_stop_fd(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);

	const int fd = signalfd(-1, &signals, SFD_CLOEXEC);

	if (fd >= 0)
		sigprocmask(SIG_BLOCK, &signals, NULL);
	return fd;
}

static const char *usable_or(const char *name, size_t limit, const char *otherwise)
{
	struct failure ignored;

	return check_name(name, limit, &ignored) ? name : otherwise;
}

static bool settle_ports(struct arguments *arguments, struct failure *failure)
{
	struct replay_options *options = &arguments->options;

	if (arguments->control_port)
		options->control.port = arguments->control_port;
	if (arguments->data_port)
		options->data_port = arguments->data_port;
	/* lttng-relayd 2.16 aborts when it is fed through its port for viewers. */
	if (options->live_port != options->control.port && options->live_port != options->data_port)
		return true;
	return failure_set(failure,
			   "port %u is the relay's port for viewers; feed it through its control "
			   "port and its data port, or correct --live-port",
			   options->live_port);
}

static bool replay(const struct recording *recording, struct replay_options *options,
		   struct failure *failure)
{
	if (!options->host)
		options->host = usable_or(recording->host, HOST_LENGTH_LIMIT, "unknown");
	if (!options->session)
		options->session = usable_or(recording->session, SESSION_LENGTH_LIMIT, "replay");
	options->reached = on_stage;
	options->context = options;
	options->stop_fd = open_stop_fd();
	return replay_run(recording, options, failure);
}

int command_replay(int argc, char **argv)
{
	struct arguments arguments = {
		.options.control = { "127.0.0.1", RELAY_CONTROL_PORT },
		.options.data_port = RELAY_DATA_PORT,
		.options.live_port = RELAY_LIVE_PORT,
		.options.live_timer_us = DEFAULT_LIVE_TIMER_US,
		.options.speed = 1,
		.options.wait = true,
	};
	const char *const *operands = cli_parse(&command, argc, argv, &arguments);
	struct failure failure = { "replay takes one directory; see 'schedwatch replay --help'" };

	if (!operands[0] || operands[1] || !settle_ports(&arguments, &failure))
		return cli_fail(STATUS_USAGE, &failure);

	g_autoptr(GPtrArray) recordings = recording_find(operands, &failure);

	if (!recordings)
		return cli_fail(STATUS_FAILED, &failure);
	if (recordings->len > 1) {
		const struct recording *first = recordings->pdata[0];

		log_error("%s holds %u recordings; name the directory of one, such as %s",
			  operands[0], recordings->len,
			  (const char *) first->directories->pdata[0]);
		return STATUS_USAGE;
	}
	if (!replay(recordings->pdata[0], &arguments.options, &failure))
		return cli_fail(STATUS_FAILED, &failure);
	return STATUS_OK;
}
