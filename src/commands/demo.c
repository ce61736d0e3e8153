#include "src/commands/commands.h"
#include "src/commands/demo_relay.h"
#include "src/commands/watcher.h"
#include "src/query/questions.h"
#include "src/query/server.h"
#include "src/util/log.h"

#include <errno.h>
#include <math.h>

/* The first recording's 45 s take 15. The second has packets of many seconds, and is not paced. */
#define DEFAULT_SPEED "3"
#define CUE_PERIOD_S 0.05
/* The guest's thread that the second recording is about. */
#define POSTGRES_TID 197

static const struct demo_session tour = { "tour", "hv1", "tour" },
				 hypervisor = { "fused/trace", "hv2", "fused" },
				 guest = { "fused/guest-trace", "shop", "fused" };

/* In order: each waits until a session is that many seconds from its start, or is over. */
static const struct cue {
	const struct demo_session *session;
	double at;
	const char *remark;
	const struct demo_session *plays;
	bool asks_why;
} cues[] = {
	{ &tour, 3.5, .remark = "a backup job starts on the CPU that guest web runs on" },
	{ &tour, 18.5, .remark = "a real-time task takes that CPU for 0.6 s" },
	{ &tour, 33.5, .remark = "two processes start to bounce a byte between them on CPU 3" },
	{ &tour, INFINITY,
	  .remark = "another hypervisor, hv2, and its Linux guest shop each send a trace: a backup "
		    "job runs on the one while postgres works in the other",
	  &guest },
	{ &guest, INFINITY, .plays = &hypervisor },
	{ &hypervisor, INFINITY, .asks_why = true },
};

static const char *const guest_names[] = { "hv1/151=web", "hv1/165=db", "hv2/224=shop",
					   "hv2/241=other" };

struct demo {
	struct demo_relay setup;
	struct monitor monitor;
	const char *speed;
	const struct cue *cue; /* the next */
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
		"Starts a private lttng-relayd on loopback, replays recordings of real KVM\n"
		"hypervisors and a guest into it, and watches them as 'schedwatch watch' would.",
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

/* NULL if none of the scopes is that session's. */
static const struct model *find_model(const GPtrArray *scopes, const struct demo_session *session)
{
	for (guint i = 0; i < scopes->len; i++) {
		const struct view *view = &((const struct scope *) scopes->pdata[i])->view;

		if (view->host && !strcmp(view->host_name, session->host))
			return &view->host->model;
	}
	return NULL;
}

static bool has_come(const struct alerts *alerts, const struct cue *cue)
{
	const struct model *model = find_model(alerts->scopes, cue->session);

	return find_model(alerts->ended, cue->session) ||
	       (model && model->began && (double) (model->now - model->began) / 1e9 >= cue->at);
}

static void ask_why(const struct alerts *alerts)
{
	g_autoptr(json_t) request =
		json_pack("{ss ss si}", "question", "why", "host", guest.host, "tid", POSTGRES_TID);
	struct failure failure;
	g_autoptr(json_t) answer = questions_answer(alerts, request, &failure);

	log_info("'schedwatch query why --host %s --tid %d' says: %s", guest.host, POSTGRES_TID,
		 answer ? json_get_text(answer, "summary", "") : failure.message);
}

static void play(struct demo *demo, const struct demo_session *session)
{
	struct failure failure;

	if (!demo_relay_play(&demo->setup, session, session == &tour ? demo->speed : "max",
			     &failure))
		runtime_stop(&demo->monitor.runtime,
			     (enum exit_status) cli_fail(STATUS_FAILED, &failure));
}

static void on_cue_time(struct ev_loop *loop, ev_timer *timer, int events)
{
	const struct cue *const end = cues + G_N_ELEMENTS(cues);
	struct demo *demo = timer->data;
	const struct alerts *alerts = &demo->monitor.analysis.alerts;

	(void) loop, (void) events;
	for (; demo->cue < end && has_come(alerts, demo->cue); demo->cue++) {
		if (demo->cue->remark)
			log_info("now %s", demo->cue->remark);
		if (demo->cue->plays)
			play(demo, demo->cue->plays);
		if (demo->cue->asks_why)
			ask_why(alerts);
	}
	if (demo->cue == end)
		runtime_stop(&demo->monitor.runtime, STATUS_OK);
}

static void on_child_end(struct ev_loop *loop, ev_child *child, int events)
{
	struct demo *demo = child->data;
	bool has_failed = child->rpid == demo->setup.relay;

	(void) loop, (void) events;
	for (size_t i = 0; i < demo->setup.replay_count; i++)
		has_failed |= child->rpid == demo->setup.replays[i] && child->rstatus;
	if (has_failed) {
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
	ev_timer prompter;
	ev_child children;
	ev_signal hangup;

	log_info("this is a recording of a real hypervisor with 4 CPUs and the guests web and db, "
		 "streamed through a private lttng-relayd");
	if (strcmp(server->socket, "none") != 0)
		log_info("for a live view, run in another terminal: %s top --socket %s",
			 program_invocation_name, server->socket);
	ev_timer_init(&prompter, on_cue_time, CUE_PERIOD_S, CUE_PERIOD_S);
	ev_child_init(&children, on_child_end, 0, 0);
	ev_signal_init(&hangup, on_hangup, SIGHUP);
	prompter.data = children.data = hangup.data = demo;
	ev_timer_start(loop, &prompter);
	ev_child_start(loop, &children);
	ev_signal_start(loop, &hangup);
	play(demo, &tour);
	watcher_run(&demo->monitor, flags);
	ev_signal_stop(loop, &hangup);
	ev_child_stop(loop, &children);
	ev_timer_stop(loop, &prompter);
	if (!demo->monitor.runtime.signal && demo->monitor.runtime.status == STATUS_OK)
		log_info("that was all; on a hypervisor, try: sudo schedwatch watch --local");
}

static int run(struct demo *demo, struct flags *flags, const sigset_t *usual_mask)
{
	struct failure failure;

	if (!demo_relay_start(&demo->setup, &failure))
		return cli_fail(STATUS_FAILED, &failure);

	g_autofree char *url = g_strdup_printf("net://127.0.0.1:%u", demo->setup.live_port);
	g_autofree char *socket = g_build_filename(demo->setup.directory, "socket", NULL);
	const bool names_guests = !flags_find(flags, "vm-name");

	flags_add(flags, "source", url);
	flags_add(flags, "local", "no");
	flags_add_default(flags, "socket", socket);
	for (size_t i = 0; names_guests && i < G_N_ELEMENTS(guest_names); i++)
		flags_add(flags, "vm-name", guest_names[i]);
	/* Until its hypervisor arrives, the guest would be taken for one whose vCPUs are hidden. */
	flags_add(flags, "set", "vcpu_preemption.host=!shop");
	flags_add(flags, "set", "vcpu_stall.host=!shop");

	const int status = watcher_open(&demo->monitor, flags);

	if (status != STATUS_OK)
		return status;
	pthread_sigmask(SIG_SETMASK, usual_mask, NULL);
	watch_replay(demo, flags);
	return monitor_close(&demo->monitor);
}

int command_demo(int argc, char **argv)
{
	struct demo demo = { .speed = DEFAULT_SPEED, .cue = cues };
	const char *const *operands;
	g_autoptr(flag_list) flags =
		monitor_parse_flags(&command, FOR_DEMO, argc, argv, &demo.speed, &operands);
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
		status = run(&demo, flags, &usual_mask);
	demo_relay_end(&demo.setup);
	return status;
}
