/*
 * tracer_driver local|remote|inspect SESSION KINDS CONTROL_PORT DATA_PORT LIVE_PORT TIME_LIMIT_MS
 *     DISK_LIMIT_MIB
 *
 * Runs a tracer, and prints what it reports as JSON Lines. KINDS has a letter for each of calls,
 * objects and the scheduler. Standard input takes the lines "attached", "lost" and "kinds KINDS".
 */
#include "live/tracer/inspect.h"
#include "live/tracer/tracer.h"
#include "src/util/cli.h"

#include <glib.h>
#include <jansson.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static event_set parse_kinds(const char *letters)
{
	const uint32_t calls = EVENT_BIT(EVENT_CALL_ENTRY) | EVENT_BIT(EVENT_CALL_EXIT);

	return (strchr(letters, 'c') ? calls : 0) |
	       (strchr(letters, 'o') ? EVENT_BIT(EVENT_OBJECT_LOAD) : 0) |
	       (strchr(letters, 's') ? EVENT_BIT(EVENT_SWITCH) : 0);
}

static void print(const char *type, const char *key, json_t *value, const char *text)
{
	json_t *record = json_pack("{ss so ss}", "type", type, key, value, "text", text);

	json_dumpf(record, stdout, 0);
	json_decref(record);
	putchar('\n');
	fflush(stdout);
}

static void on_ready(void *context, const char *host)
{
	(void) context;
	print("ready", "host", json_string(host), "");
}

static void on_failed(void *context, const struct failure *failure)
{
	struct tracer *const *tracer = context;

	print("failed", "lasting", json_boolean(tracer_needs_operator(*tracer)), failure->message);
}

static void on_noted(void *context, bool warning, const char *message)
{
	(void) context;
	print("noted", "warning", json_boolean(warning), message);
}

static void on_finding(void *context, enum finding_level level, const char *subject,
		       const char *message)
{
	static const char *const levels[] = { "ok", "warning", "failure" };

	(void) context;
	print(levels[level], "subject", json_string(subject), message);
}

static void on_input(struct ev_loop *loop, ev_io *watcher, int events)
{
	char line[64];

	(void) events;
	if (!fgets(line, sizeof(line), stdin))
		ev_io_stop(loop, watcher);
	else if (g_str_has_prefix(line, "attached"))
		tracer_viewer_attached(watcher->data);
	else if (g_str_has_prefix(line, "lost"))
		tracer_events_lost(watcher->data);
	else if (g_str_has_prefix(line, "kinds "))
		tracer_set_event_kinds(watcher->data, parse_kinds(line + strlen("kinds ")));
}

static void on_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
	(void) watcher, (void) events;
	ev_break(loop, EVBREAK_ALL);
}

static void run_tracer(const struct tracer_options *options)
{
	struct ev_loop *loop = EV_DEFAULT;
	struct tracer *tracer;
	const struct tracer_sink sink = { on_ready, on_failed, on_noted, &tracer };
	ev_signal termination;
	ev_io input;

	tracer = tracer_open(loop, options, &sink);
	setvbuf(stdin, NULL, _IONBF, 0);
	ev_io_init(&input, on_input, STDIN_FILENO, EV_READ);
	input.data = tracer;
	ev_io_start(loop, &input);
	ev_signal_init(&termination, on_signal, SIGTERM);
	ev_signal_start(loop, &termination);
	ev_run(loop, 0);
	tracer_close(tracer);
}

static uint16_t number(const char *text)
{
	return (uint16_t) g_ascii_strtoull(text, NULL, 10);
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], TRACER_CHILD))
		return tracer_child_main(argc, argv);
	if (argc != 9)
		return STATUS_USAGE;

	struct tracer_options options = {
		.event_kinds = parse_kinds(argv[3]),
		.calls = { "shop:begin", "shop:end", "name" },
		.remote = !strcmp(argv[1], "remote"),
		.control = { "127.0.0.1", number(argv[4]) },
		.data_port = number(argv[5]),
		.live_port = number(argv[6]),
		.time_limit_ms = number(argv[7]),
		.disk_limit = (uint64_t) number(argv[8]) << 20,
	};

	g_strlcpy(options.session, argv[2], sizeof(options.session));
	if (!strcmp(argv[1], "inspect"))
		inspect_machine(&options, on_finding, NULL);
	else
		run_tracer(&options);
	return STATUS_OK;
}
