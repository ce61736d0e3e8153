#include "src/commands/commands.h"
#include "src/commands/demo_relay.h"
#include "src/commands/watcher.h"
#include "src/query/server.h"
#include "src/util/log.h"

#include <errno.h>

/* The recording's 45 s take 15. */
#define DEFAULT_SPEED "3"
#define NARRATION_PERIOD_S 0.05

/* What happens in the recording, by seconds from its start. */
static const struct {
	double at;
	const char *text;
} remarks[] = {
	{ 3.5, "a backup job starts on the CPU that guest web runs on" },
	{ 18.5, "a real-time task takes that CPU for 0.6 s" },
	{ 33.5, "two processes start to bounce a byte between them on CPU 3" },
};

struct demo {
	struct demo_relay setup;
	struct monitor monitor;
	size_t remark; /* the next */
};

static bool take_speed(void *context, size_t index, const char *value, struct failure *failure)
{
	double factor = 1;

	(void) index;
	*(const char **) context = value;
	if (strcmp(value, "max") != 0 && !units_parse(value, UNIT_FACTOR, &factor, failure))
		return false;
	return factor > 0 || failure_set(failure, "it must be more than 0");
}

static const struct cli_command command = {
	.name = "demo",
	.operands = "",
	.description =
		"Starts a private lttng-relayd on loopback, replays a recording of a real KVM\n"
		"hypervisor into it, and watches that as 'schedwatch watch' would.",
	.examples = "  schedwatch demo\n"
		    "  schedwatch demo --speed 1 --incident-dir incidents/\n",
	.options =
		(const struct cli_option[]){
			{ "speed", "N|max",
			  "How many times faster than real time (" DEFAULT_SPEED ")", 0 },
			{ 0 },
		},
	.take = take_speed,
};

static void on_narration(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct demo *demo = timer->data;
	const GPtrArray *sessions = demo->monitor.analysis.sessions;
	const struct session *session = sessions->len ? sessions->pdata[0] : NULL;

	(void) loop, (void) events;
	while (session && session->host->model.began && demo->remark < G_N_ELEMENTS(remarks) &&
	       (double) (session->host->model.now - session->host->model.began) / 1e9 >=
		       remarks[demo->remark].at)
		log_info("now %s", remarks[demo->remark++].text);
}

static void on_child_end(struct ev_loop *loop, ev_child *child, int events)
{
	struct demo *demo = child->data;

	(void) loop, (void) events;
	if (child->rpid == demo->setup.relay ||
	    (child->rpid == demo->setup.replay && child->rstatus)) {
		log_error("the demo's %s ended too soon; run the demo again",
			  child->rpid == demo->setup.relay ? "relay" : "replay");
		runtime_stop(&demo->monitor.runtime, STATUS_FAILED);
	}
}

static void on_hangup(struct ev_loop *loop, ev_signal *watcher, int events)
{
	(void) loop, (void) events;
	runtime_stop(&((struct demo *) watcher->data)->monitor.runtime, STATUS_OK);
}

static void watch_replay(struct demo *demo, const struct flags *flags)
{
	const struct server_settings *server =
		settings_of(&demo->monitor.config->settings, &server_options);
	struct ev_loop *loop = demo->monitor.runtime.loop;
	ev_timer narration;
	ev_child children;
	ev_signal hangup;

	log_info("this is a recording of a real hypervisor with 4 CPUs and the guests web and db, "
		 "streamed through a private lttng-relayd");
	if (strcmp(server->socket, "none") != 0)
		log_info("for a live view, run in another terminal: %s top --socket %s",
			 program_invocation_name, server->socket);
	ev_timer_init(&narration, on_narration, NARRATION_PERIOD_S, NARRATION_PERIOD_S);
	ev_child_init(&children, on_child_end, 0, 0);
	ev_signal_init(&hangup, on_hangup, SIGHUP);
	narration.data = children.data = hangup.data = demo;
	ev_timer_start(loop, &narration);
	ev_child_start(loop, &children);
	ev_signal_start(loop, &hangup);
	watcher_run(&demo->monitor, flags);
	ev_signal_stop(loop, &hangup);
	ev_child_stop(loop, &children);
	ev_timer_stop(loop, &narration);
	if (!demo->monitor.runtime.signal && demo->monitor.runtime.status == STATUS_OK)
		log_info("that was all; on a hypervisor, try: sudo schedwatch watch --local");
}

static int run(struct demo *demo, struct flags *flags, const char *speed,
	       const sigset_t *usual_mask)
{
	struct failure failure;

	if (!demo_relay_start(&demo->setup, &failure))
		return cli_fail(STATUS_FAILED, &failure);

	const struct relay_address relay = { "127.0.0.1", demo->setup.live_port };
	g_autofree char *url = url_format(&relay, DEMO_HOST, DEMO_SESSION);
	g_autofree char *socket = g_build_filename(demo->setup.directory, "socket", NULL);

	flags_add(flags, "source", url);
	flags_add(flags, "until-end", NULL);
	flags_add(flags, "local", "no");
	flags_add_default(flags, "socket", socket);
	if (!flags_find(flags, "vm-name")) {
		flags_add(flags, "vm-name", "151=web");
		flags_add(flags, "vm-name", "165=db");
	}

	const int status = watcher_open(&demo->monitor, flags);

	if (status != STATUS_OK)
		return status;
	pthread_sigmask(SIG_SETMASK, usual_mask, NULL);
	if (demo_relay_play(&demo->setup, speed, &failure))
		watch_replay(demo, flags);
	else
		demo->monitor.runtime.status = (enum exit_status) cli_fail(STATUS_FAILED, &failure);
	return monitor_close(&demo->monitor);
}

int command_demo(int argc, char **argv)
{
	const char *speed = DEFAULT_SPEED;
	const char *const *operands;
	g_autoptr(flag_list) flags =
		monitor_parse_flags(&command, FOR_DEMO, argc, argv, &speed, &operands);
	struct demo demo = { 0 };
	sigset_t stops, usual_mask;
	int status = STATUS_USAGE;

	/* A signal waits until the loop can handle it, so that nothing is left behind. */
	sigemptyset(&stops);
	sigaddset(&stops, SIGINT);
	sigaddset(&stops, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &stops, &usual_mask);
	if (*operands)
		log_error("demo takes no '%s'; see 'schedwatch demo --help'", *operands);
	else
		status = run(&demo, flags, speed, &usual_mask);
	demo_relay_end(&demo.setup);
	return status;
}
