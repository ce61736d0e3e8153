/* The tracer's side of the loop: it holds the lock, and supervises the child and the daemons. */
#include "live/tracer/tracer.h"

#include "live/relay/listing.h"
#include "live/tracer/companion.h"
#include "live/tracer/daemon.h"
#include "live/tracer/plan.h"
#include "live/tracer/tracer_child.h"
#include "live/tracer/workspace.h"

#include <sys/socket.h>
#include <unistd.h>

#define DEFAULT_TIME_LIMIT_MS 30000
#define DEFAULT_LIVE_TIMER_US 100000
#define CLOSE_LIMIT_US 600000

/* In seconds. */
#define RETRY_DELAY 2.0
#define LOCK_RETRY_DELAY 0.1
#define LOCK_PATIENCE 2.5 /* a killed predecessor's child holds the lock while it tidies up */
#define LISTING_PERIOD 1.0
#define DUMP_DELAY 1.0 /* after a loss, for the burst to pass */
#define DUMP_SPACING 10.0
/* For a remote viewer: when its arrival cannot be seen, and in case it came between listings. */
#define DUMP_PERIOD_UNLISTED 30.0
#define DUMP_PERIOD_LISTED 300.0

/* What the relay's listings have shown since the session was made. */
struct relay_view {
	struct listing *listing; /* NULL while there is no session */
	char host[HOST_NAME_SIZE];
	int64_t created; /* in s since the epoch */
	bool listed;
	bool viewed;
	ev_tstamp answered_at;
};

struct tracer {
	struct ev_loop *loop;
	struct tracer_options options;
	struct tracer_sink sink;
	char *workspace;
	int lock; /* -1 until it is taken */
	unsigned int lock_attempts;
	enum control_fault fault; /* of the latest failure, until there is a session again */

	pid_t child; /* 0 unless it runs */
	bool starting;
	ev_child child_exit;
	ev_io reports;
	ev_timer watchdog;
	ev_timer retry;

	struct daemon sessiond, relay;
	struct relay_view view;
	struct companion *companion; /* NULL unless there is a session that traces the kernel */
	ev_timer loss_dump, periodic_dump;
	ev_tstamp dumped_at;
};

static void tracer_fail(struct tracer *tracer, enum control_fault fault,
			const struct failure *failure)
{
	tracer->fault = fault;
	tracer->sink.failed(tracer->sink.context, failure);
}

/* An order that finds no room is dropped: the child is stuck, and the watchdog will see to it. */
static void tracer_order(struct tracer *tracer, enum order_kind kind)
{
	const struct tracer_order order = { kind, tracer->options.event_kinds };

	if (kind == ORDER_STATEDUMP || kind == ORDER_ATTACHED) {
		tracer->dumped_at = ev_now(tracer->loop);
		companion_repeat(tracer->companion);
	}
	if (tracer->child)
		send(tracer->reports.fd, &order, sizeof(order), MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void on_listed(void *context, const struct relay_session *sessions, size_t count)
{
	struct tracer *tracer = context;
	struct relay_view *view = &tracer->view;
	unsigned int domains = 0;
	bool viewed = false;

	for (size_t i = 0; i < count; i++) {
		if (g_str_equal(sessions[i].host, view->host) &&
		    g_str_equal(sessions[i].name, tracer->options.session) &&
		    !companion_is_listed_as(tracer->companion, sessions[i].id)) {
			domains++;
			viewed |= sessions[i].viewers > 0;
		}
	}

	const bool listed = domains >= plan_domain_count(tracer->options.event_kinds);

	/* One that was never listed proves nothing: this live port may be another relay's. */
	if (view->listed && !listed)
		tracer_order(tracer, ORDER_RECREATE);
	else if (viewed && !view->viewed)
		tracer_order(tracer, tracer->options.remote ? ORDER_STATEDUMP : ORDER_START);
	view->listed = listed;
	view->viewed = viewed;
	view->answered_at = ev_now(tracer->loop);
}

static void on_listing_failed(void *context, const struct failure *failure)
{
	struct tracer *tracer = context;

	(void) failure;
	tracer->view.viewed = false;
	if (ev_now(tracer->loop) - tracer->view.answered_at > tracer->watchdog.repeat)
		daemon_kill(&tracer->relay);
}

static void tracer_forget_session(struct tracer *tracer)
{
	companion_close(g_steal_pointer(&tracer->companion), false);
	listing_close(tracer->view.listing);
	tracer->view = (struct relay_view){ 0 };
}

/* Only once all of the session is listed, since Babeltrace cannot take in a part that is late. */
static void tracer_announce(void *context)
{
	struct tracer *tracer = context;
	const struct listing_sink sink = { on_listed, on_listing_failed, tracer };
	struct relay_address live = tracer->options.control;

	tracer->view.answered_at = ev_now(tracer->loop);
	live.port = tracer->options.live_port;
	if (live.port)
		tracer->view.listing = listing_open(tracer->loop, &live, LISTING_PERIOD, &sink);
	tracer->fault = FAULT_PASSING;
	tracer->sink.ready(tracer->sink.context, tracer->view.host);
}

static void on_companion_noted(void *context, bool warning, const char *message)
{
	const struct tracer *tracer = context;

	tracer->sink.noted(tracer->sink.context, warning, message);
}

static void tracer_open_companion(struct tracer *tracer, const struct tracer_report *ready)
{
	const struct companion_sink sink = { tracer_announce, on_companion_noted, tracer };
	struct publisher_options destination = { .control = tracer->options.control,
						 .data_port = tracer->options.data_port,
						 .live_timer_us = ready->live_timer_us,
						 .disk_limit = ready->inventory_limit,
						 .created = ready->created };

	g_strlcpy(destination.host, tracer->view.host, sizeof(destination.host));
	g_strlcpy(destination.session, tracer->options.session, sizeof(destination.session));
	tracer->companion = companion_open(tracer->loop, &destination, &sink);
}

static void tracer_note_session(struct tracer *tracer, const struct tracer_report *ready)
{
	tracer_forget_session(tracer);
	daemon_served(&tracer->sessiond);
	daemon_served(&tracer->relay);
	g_strlcpy(tracer->view.host, ready->text.message, sizeof(tracer->view.host));
	tracer->view.created = ready->created;
	if (plan_has_domain(tracer->options.event_kinds, false))
		tracer_open_companion(tracer, ready);
	else
		tracer_announce(tracer);
}

static void tracer_supply_daemon(struct tracer *tracer, const struct tracer_report *report)
{
	const bool relay = report->kind == REPORT_NO_RELAY;
	struct daemon *daemon = relay ? &tracer->relay : &tracer->sessiond;
	const enum daemon_absence absence = daemon_missed(daemon, &tracer->options);
	struct failure text;

	if (absence == ABSENCE_NEW)
		tracer_fail(tracer, FAULT_PASSING, &report->text);
	if (absence != ABSENCE_LASTING)
		return;
	if (relay ? !daemon_start_relay(daemon, &tracer->options, tracer->workspace, &text)
		  : !daemon_start_sessiond(daemon, &tracer->options, &text)) {
		tracer_fail(tracer, FAULT_LASTING, &text);
	} else if (daemon->attempts == 1) {
		failure_set(&text, "started %s (pid %d), which will end when schedwatch does",
			    daemon->program, daemon->pid);
		tracer->sink.noted(tracer->sink.context, false, text.message);
	}
}

static void tracer_take_report(struct tracer *tracer, const struct tracer_report *report)
{
	tracer->starting = report->kind == REPORT_STARTING;
	switch (report->kind) {
	case REPORT_ALIVE:
	case REPORT_STARTING:
		break;
	case REPORT_READY:
		tracer_note_session(tracer, report);
		break;
	case REPORT_STARTED:
		companion_start(tracer->companion);
		break;
	case REPORT_FAILED:
		tracer_forget_session(tracer);
		if (report->fault == FAULT_DAEMON)
			daemon_kill(&tracer->sessiond);
		tracer_fail(tracer, report->fault, &report->text);
		break;
	case REPORT_NO_SESSIOND:
	case REPORT_NO_RELAY:
		tracer_supply_daemon(tracer, report);
		break;
	case REPORT_NOTE:
	case REPORT_WARNING:
		tracer->sink.noted(tracer->sink.context, report->kind == REPORT_WARNING,
				   report->text.message);
		break;
	}
}

static void on_report(struct ev_loop *loop, ev_io *watcher, int events)
{
	struct tracer *tracer = watcher->data;
	struct tracer_report report;
	const ssize_t size = recv(watcher->fd, &report, sizeof(report), MSG_DONTWAIT);

	(void) events;
	if (size == 0)
		ev_io_stop(loop, watcher);
	if (size != sizeof(report))
		return;
	ev_timer_again(loop, &tracer->watchdog);
	tracer_take_report(tracer, &report);
}

static void tracer_forget_child(struct tracer *tracer)
{
	ev_child_stop(tracer->loop, &tracer->child_exit);
	ev_io_stop(tracer->loop, &tracer->reports);
	ev_timer_stop(tracer->loop, &tracer->watchdog);
	close(tracer->reports.fd);
	tracer->child = 0;
	tracer_forget_session(tracer);
}

static void tracer_retry_in(struct tracer *tracer, double delay)
{
	ev_timer_set(&tracer->retry, delay, 0);
	ev_timer_start(tracer->loop, &tracer->retry);
}

static void on_child_exit(struct ev_loop *loop, ev_child *watcher, int events)
{
	struct tracer *tracer = watcher->data;
	struct failure failure;
	char how[64];

	(void) loop, (void) events;
	tracer_forget_child(tracer);
	tracer_retry_in(tracer, RETRY_DELAY / 2);
	child_describe_status(watcher->rstatus, how, sizeof(how));
	failure_set(&failure, "the process that controls LTTng %s; starting it again", how);
	tracer_fail(tracer, FAULT_PASSING, &failure);
}

static void on_watchdog(struct ev_loop *loop, ev_timer *watcher, int events)
{
	struct tracer *tracer = watcher->data;
	struct failure failure;
	char byte;

	(void) loop, (void) events;
	/* If a report waits, it is this process that was held up. */
	if (recv(tracer->reports.fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) > 0)
		return;
	kill(tracer->child, SIGKILL);
	tracer_forget_child(tracer);
	tracer_retry_in(tracer, 0);
	/* A stuck relay holds up the session daemon too, so it goes first. */
	daemon_kill(&tracer->relay);
	daemon_kill(&tracer->sessiond);
	failure_set(&failure, "lttng-sessiond has not answered for %g s; if this goes on, %s",
		    watcher->repeat,
		    tracer->starting ? "kill and restart it, since it can deadlock while it starts "
				       "a session; the next one gets a longer live timer"
				     : "restart it and check that its relay is not stuck");
	/* See plan_live_timer(). */
	if (tracer->starting && tracer->options.live_timer_us < STRETCHED_TIMER_LIMIT_US)
		tracer->options.live_timer_us =
			MIN(5 * tracer->options.live_timer_us, STRETCHED_TIMER_LIMIT_US);
	tracer->starting = false;
	tracer_fail(tracer, FAULT_PASSING, &failure);
}

static void on_daemon_ended(void *context, const struct daemon *daemon,
			    const struct failure *failure)
{
	struct tracer *tracer = context;

	/* If it was in use, the child reports the failure, and this only adds the cause. */
	if (daemon->attempts == 0)
		tracer->sink.noted(tracer->sink.context, true, failure->message);
	else
		tracer_fail(tracer, FAULT_PASSING, failure);
}

static bool tracer_take_lock(struct tracer *tracer)
{
	struct failure failure;
	bool held;

	tracer->lock = workspace_lock(tracer->workspace, &held, &failure);
	if (tracer->lock >= 0)
		return true;
	if (held && tracer->lock_attempts < LOCK_PATIENCE / LOCK_RETRY_DELAY) {
		tracer->lock_attempts++;
		tracer_retry_in(tracer, LOCK_RETRY_DELAY);
		return false;
	}
	if (held)
		failure_set(&failure,
			    "another schedwatch is running the session '%s'; stop it, or choose "
			    "another session name",
			    tracer->options.session);
	tracer_retry_in(tracer, RETRY_DELAY);
	tracer_fail(tracer, FAULT_LASTING, &failure);
	return false;
}

static void on_retry(struct ev_loop *loop, ev_timer *watcher, int events)
{
	struct tracer *tracer = watcher->data;
	struct failure failure;
	int channel;

	(void) events;
	if (tracer->lock < 0 && !tracer_take_lock(tracer))
		return;

	const pid_t pid =
		tracer_child_spawn(&tracer->options, NULL, tracer->lock, &channel, &failure);

	if (pid < 0) {
		tracer_retry_in(tracer, RETRY_DELAY);
		tracer_fail(tracer, FAULT_PASSING, &failure);
		return;
	}
	tracer->child = pid;
	ev_child_init(&tracer->child_exit, on_child_exit, pid, 0);
	ev_io_init(&tracer->reports, on_report, channel, EV_READ);
	tracer->child_exit.data = tracer->reports.data = tracer;
	ev_child_start(loop, &tracer->child_exit);
	ev_io_start(loop, &tracer->reports);
	ev_timer_again(loop, &tracer->watchdog);
}

static void on_loss_dump(struct ev_loop *loop, ev_timer *watcher, int events)
{
	(void) loop, (void) events;
	tracer_order(watcher->data, ORDER_STATEDUMP);
}

static void on_periodic_dump(struct ev_loop *loop, ev_timer *watcher, int events)
{
	struct tracer *tracer = watcher->data;
	const ev_tstamp now = ev_now(loop);
	const bool listed = tracer->view.listed && now - tracer->view.answered_at < watcher->repeat;

	(void) events;
	if (!listed || (tracer->view.viewed && now - tracer->dumped_at >= DUMP_PERIOD_LISTED))
		tracer_order(tracer, ORDER_STATEDUMP);
}

struct tracer *tracer_open(struct ev_loop *loop, const struct tracer_options *options,
			   const struct tracer_sink *sink)
{
	struct tracer *tracer = g_new(struct tracer, 1);

	*tracer = (struct tracer){ .loop = loop, .options = *options, .sink = *sink, .lock = -1 };
	tracer->workspace = workspace_path(options->session);
	tracer->options.memory_limit = workspace_memory_limit();
	if (!options->time_limit_ms)
		tracer->options.time_limit_ms = DEFAULT_TIME_LIMIT_MS;
	if (!options->live_timer_us)
		tracer->options.live_timer_us = DEFAULT_LIVE_TIMER_US;
	tracer->sessiond = (struct daemon){ loop, "lttng-sessiond", SIGTERM, on_daemon_ended,
					    .context = tracer };
	tracer->relay = (struct daemon){ loop, "lttng-relayd", SIGKILL, on_daemon_ended,
					 .context = tracer };
	ev_timer_init(&tracer->retry, on_retry, 0, 0);
	ev_timer_init(&tracer->watchdog, on_watchdog, 0, tracer->options.time_limit_ms / 1e3);
	ev_timer_init(&tracer->loss_dump, on_loss_dump, 0, 0);
	ev_timer_init(&tracer->periodic_dump, on_periodic_dump, 0, DUMP_PERIOD_UNLISTED);
	tracer->retry.data = tracer->watchdog.data = tracer;
	tracer->loss_dump.data = tracer->periodic_dump.data = tracer;
	tracer_retry_in(tracer, 0);
	if (options->remote)
		ev_timer_again(loop, &tracer->periodic_dump);
	return tracer;
}

int64_t tracer_session_created(const struct tracer *tracer)
{
	return tracer->view.created;
}

bool tracer_needs_operator(const struct tracer *tracer)
{
	return tracer->fault == FAULT_LASTING || tracer_lacks_kernel(tracer);
}

bool tracer_lacks_kernel(const struct tracer *tracer)
{
	return tracer->fault == FAULT_NO_KERNEL;
}

void tracer_viewer_attached(struct tracer *tracer)
{
	tracer_order(tracer, ORDER_ATTACHED);
}

void tracer_events_lost(struct tracer *tracer)
{
	const ev_tstamp wait = tracer->dumped_at + DUMP_SPACING - ev_now(tracer->loop);

	if (ev_is_active(&tracer->loss_dump))
		return;
	ev_timer_set(&tracer->loss_dump, CLAMP(wait, DUMP_DELAY, DUMP_SPACING), 0);
	ev_timer_start(tracer->loop, &tracer->loss_dump);
}

void tracer_set_event_kinds(struct tracer *tracer, event_set event_kinds)
{
	const event_set before = tracer->options.event_kinds;

	if (event_kinds == before)
		return;
	/* Ours was started with --no-kernel. */
	if (getuid() == 0 && plan_has_domain(event_kinds, false) && !plan_has_domain(before, false))
		daemon_stop(&tracer->sessiond);
	if (!plan_same_channels(event_kinds, before))
		tracer_forget_session(tracer);
	tracer->options.event_kinds = event_kinds;
	tracer_order(tracer, ORDER_SET_KINDS);
}

void tracer_close(struct tracer *tracer)
{
	const int64_t deadline = g_get_monotonic_time() + CLOSE_LIMIT_US;

	if (!tracer)
		return;
	ev_timer_stop(tracer->loop, &tracer->retry);
	ev_timer_stop(tracer->loop, &tracer->loss_dump);
	ev_timer_stop(tracer->loop, &tracer->periodic_dump);
	/* Without the relay, destroying the session does not wait for data nobody will read. */
	daemon_close(&tracer->relay, 0);
	daemon_stop(&tracer->sessiond);
	if (tracer->child) {
		kill(tracer->child, SIGTERM);
		companion_close(g_steal_pointer(&tracer->companion), tracer->options.remote);
		process_finish(tracer->child, deadline);
		tracer_forget_child(tracer);
	}
	if (tracer->lock >= 0)
		workspace_remove(tracer->workspace);
	daemon_close(&tracer->sessiond, deadline);
	if (tracer->lock >= 0)
		close(tracer->lock);
	g_free(tracer->workspace);
	g_free(tracer);
}
