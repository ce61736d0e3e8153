#include "src/commands/commands.h"
#include "src/demo/stage.h"
#include "src/session.h"
#include "src/util/log.h"
#include "src/watch/fleet.h"

#include <errno.h>

/* The recording's 45 s take 15. */
#define DEFAULT_SPEED "3"
#define NARRATION_PERIOD_S 0.05

/* What happens in the recording, by seconds from its start. */
static const struct {
	double at;
	const char *text;
} scenes[] = {
	{ 3.5, "a backup job starts on the CPU that guest web runs on" },
	{ 18.5, "a real-time task takes that CPU for 0.6 s" },
	{ 33.5, "two processes start to bounce a byte between them on CPU 3" },
};

struct demo {
	struct stage stage;
	struct monitor monitor;
	size_t scene; /* the next */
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
	const GPtrArray *sessions = demo->monitor.sessions;
	const struct session *session = sessions->len ? sessions->pdata[0] : NULL;

	(void) loop;
	(void) events;
	while (session && session->host->model.began && demo->scene < G_N_ELEMENTS(scenes) &&
	       (double) (session->host->model.now - session->host->model.began) / 1e9 >=
		       scenes[demo->scene].at)
		log_info("now %s", scenes[demo->scene++].text);
}

static void on_child_end(struct ev_loop *loop, ev_child *child, int events)
{
	struct demo *demo = child->data;

	(void) loop;
	(void) events;
	if (child->rpid == demo->stage.relay ||
	    (child->rpid == demo->stage.replay && child->rstatus)) {
		log_error("the demo's %s ended too soon; run the demo again",
			  child->rpid == demo->stage.relay ? "relay" : "replay");
		monitor_stop(&demo->monitor, STATUS_FAILED);
	}
}

static void on_hangup(struct ev_loop *loop, ev_signal *watcher, int events)
{
	(void) loop;
	(void) events;
	monitor_stop(&((struct demo *) watcher->data)->monitor, STATUS_OK);
}

static void perform(struct demo *demo, const struct config_flags *flags)
{
	struct ev_loop *loop = demo->monitor.loop;
	ev_timer narration;
	ev_child children;
	ev_signal hangup;

	log_info("this is a recording of a real hypervisor with 4 CPUs and the guests web and db, "
		 "streamed through a private lttng-relayd");
	if (strcmp(demo->monitor.config->socket, "none") != 0)
		log_info("for a live view, run in another terminal: %s top --socket %s",
			 program_invocation_name, demo->monitor.config->socket);
	ev_timer_init(&narration, on_narration, NARRATION_PERIOD_S, NARRATION_PERIOD_S);
	ev_child_init(&children, on_child_end, 0, 0);
	ev_signal_init(&hangup, on_hangup, SIGHUP);
	narration.data = children.data = hangup.data = demo;
	ev_timer_start(loop, &narration);
	ev_child_start(loop, &children);
	ev_signal_start(loop, &hangup);
	fleet_run(&demo->monitor, flags);
	ev_signal_stop(loop, &hangup);
	ev_child_stop(loop, &children);
	ev_timer_stop(loop, &narration);
	if (!demo->monitor.signal && demo->monitor.status == STATUS_OK)
		log_info("that was all; on a hypervisor, try: sudo schedwatch watch --local");
}

static int run(struct demo *demo, struct config_flags *flags, const char *speed,
	       const sigset_t *usual_mask)
{
	struct failure failure;

	if (!stage_build(&demo->stage, &failure))
		return cli_fail(STATUS_FAILED, &failure);

	const struct relay_address relay = { "127.0.0.1", demo->stage.live_port };
	g_autofree char *url = url_format(&relay, STAGE_HOST, STAGE_SESSION);
	g_autofree char *socket = g_build_filename(demo->stage.directory, "socket", NULL);

	config_flags_add(flags, "source", url);
	config_flags_add(flags, "until-end", NULL);
	config_flags_add(flags, "local", "no");
	if (!config_flags_has(flags, "socket"))
		config_flags_add(flags, "socket", socket);
	if (!config_flags_has(flags, "vm-name")) {
		config_flags_add(flags, "vm-name", "151=web");
		config_flags_add(flags, "vm-name", "165=db");
	}

	struct config *config = fleet_load_config(flags, &failure);

	if (!config)
		return cli_fail(STATUS_USAGE, &failure);
	if (!monitor_open(&demo->monitor, MONITOR_LIVE, config, &failure))
		return cli_fail(STATUS_FAILED, &failure);
	pthread_sigmask(SIG_SETMASK, usual_mask, NULL);
	if (stage_play(&demo->stage, speed, &failure))
		perform(demo, flags);
	else
		demo->monitor.status = (enum exit_status) cli_fail(STATUS_FAILED, &failure);
	return monitor_close(&demo->monitor);
}

int command_demo(int argc, char **argv)
{
	const char *speed = DEFAULT_SPEED;
	const char *const *operands;
	struct config_flags *flags =
		config_flags_parse(&command, FOR_DEMO, argc, argv, &speed, &operands);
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
	stage_strike(&demo.stage);
	config_flags_free(flags);
	return status;
}
