/* The tracer's child: makes the session, and makes it again whenever it is lost. */
#include "live/tracer/inspect.h"
#include "live/tracer/plan.h"
#include "live/tracer/relay_link.h"
#include "live/tracer/tracer_child.h"
#include "live/tracer/workspace.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define CHECK_PERIOD_MS 1000
#define FIRST_RETRY_MS 50
#define LAST_RETRY_MS 4000
/* A session that lasts this long resets the back-off. */
#define STEADY_US (INT64_C(2) * G_USEC_PER_SEC)
/* Once the parent is gone, tidying up may take this long. */
#define FAREWELL_LIMIT_S 2
/* Elsewhere the timer and the like are ordinary interrupts. */
#if defined(__x86_64__) || defined(__i386__)
#define FOREIGN_KINDS ((event_set) 0)
#else
#define FOREIGN_KINDS VECTOR_KINDS
#endif

struct keeper {
	struct tracer_options options;
	struct control control;
	struct channel relay; /* the link; its descriptor is -1 while there is none */
	bool start_due, dump_due, kinds_changed, channels_changed, relay_forgot;
	bool dismissed;
	event_set missing_kinds; /* already warned of */
};

/* Returns false, as failure_set() does. */
static bool report(enum report_kind kind, enum control_fault fault, const char *text)
{
	struct tracer_report message = { .kind = kind, .fault = fault };

	g_strlcpy(message.text.message, text, sizeof(message.text.message));
	send(STDIN_FILENO, &message, sizeof(message), MSG_NOSIGNAL);
	return false;
}

static void report_ready(const struct control *control)
{
	struct tracer_report message = { .kind = REPORT_READY,
					 .created = (int64_t) control->creation_time,
					 .live_timer_us = control->live_timer_us,
					 .inventory_limit = control->inventory_limit };

	gethostname(message.text.message, HOST_NAME_SIZE - 1);
	send(STDIN_FILENO, &message, sizeof(message), MSG_NOSIGNAL);
}

static void keeper_set_kinds(struct keeper *keeper, event_set kinds)
{
	keeper->channels_changed |= !plan_same_channels(kinds, keeper->options.event_kinds);
	keeper->options.event_kinds = kinds;
	keeper->kinds_changed = true;
}

static void keeper_take_orders(struct keeper *keeper)
{
	struct tracer_order order;
	ssize_t size;

	while ((size = recv(STDIN_FILENO, &order, sizeof(order), MSG_DONTWAIT)) == sizeof(order)) {
		keeper->start_due |= order.kind == ORDER_START || order.kind == ORDER_ATTACHED;
		keeper->dump_due |= order.kind == ORDER_STATEDUMP || order.kind == ORDER_ATTACHED;
		keeper->relay_forgot |= order.kind == ORDER_RECREATE;
		if (order.kind == ORDER_SET_KINDS)
			keeper_set_kinds(keeper, order.event_kinds);
	}
	keeper->dismissed |= size >= 0 || errno != EAGAIN;
}

/* Waits for an order or the time. Returns false if the link to the relay has closed. */
static bool keeper_wait(struct keeper *keeper, int milliseconds)
{
	struct pollfd watched[] = { { STDIN_FILENO, POLLIN, 0 }, { keeper->relay.fd, POLLIN, 0 } };

	report(REPORT_ALIVE, FAULT_PASSING, "");
	poll(watched, G_N_ELEMENTS(watched), milliseconds);
	keeper_take_orders(keeper);
	return !watched[1].revents;
}

static void warn_of_missing(event_set kinds, const char *consequence)
{
	g_autofree char *names = plan_event_list(kinds, false);
	struct failure warning;

	failure_set(&warning, "the kernel tracer has no %s, so %s", names, consequence);
	if (names[0])
		report(REPORT_WARNING, FAULT_PASSING, warning.message);
}

/* Finds which of the wanted kinds this machine can trace. */
static bool keeper_fit_kinds(struct keeper *keeper, event_set *kinds, struct failure *failure)
{
	const event_set wanted = keeper->options.event_kinds;
	const event_set kvm = event_kinds_on(TOPIC_KVM);

	*kinds = wanted;
	if (!plan_has_domain(wanted, false))
		return true;

	g_auto(GStrv) tracepoints = control_list_tracepoints(failure);

	keeper->control.fault = control_daemon_is_alive() ? FAULT_NO_KERNEL : FAULT_PASSING;
	if (!tracepoints)
		return false;
	*kinds = plan_fit_kernel(wanted, (const char *const *) tracepoints);

	const event_set missing = wanted & ~*kinds & ~FOREIGN_KINDS;

	if (missing & EVENT_BIT(EVENT_SWITCH))
		return failure_set(
			failure,
			"the kernel tracer has no sched_switch event; run "
			"'modprobe lttng-probe-sched' or, if that fails, " CONTROL_REMEDY_MODULES);
	if (missing != keeper->missing_kinds) {
		warn_of_missing(missing & kvm,
				"time in the guest and exit reasons are unknown, "
				"though preemption is still found; " CONTROL_REMEDY_KVM);
		warn_of_missing(missing & event_kinds_on(TOPIC_INTERRUPTS),
				"some interrupts and wakers will be unknown; run 'modprobe -a "
				"lttng-probe-irq lttng-probe-x86-irq-vectors' and start again");
		/* A host with no KVM lacks these, and the analysis tells if it finds no vCPU. */
		warn_of_missing(missing &
					~event_kinds_on(TOPIC_KVM | TOPIC_VCPUS | TOPIC_INTERRUPTS),
				"some answers will be unknown; run 'modprobe -a lttng-probe-sched "
				"lttng-probe-statedump' and start again");
	}
	keeper->missing_kinds = missing;
	return true;
}

/* Reports what is absent, so that the parent can start it. */
static bool keeper_find_daemons(struct keeper *keeper)
{
	const struct tracer_options *options = &keeper->options;
	const bool has_sessiond = control_daemon_is_alive();
	struct failure failure;

	if (!has_sessiond && getuid() != 0 && plan_has_domain(options->event_kinds, false))
		return report(
			REPORT_FAILED, FAULT_NO_KERNEL,
			"tracing the kernel needs root's session daemon; " CONTROL_REMEDY_ROOT);
	if (!has_sessiond)
		report(REPORT_NO_SESSIOND, FAULT_PASSING,
		       "lttng-sessiond is not running; one will be started unless it comes back");
	if (!relay_link_open(&keeper->relay, &options->control, &failure))
		return report(keeper->relay.error == ECONNREFUSED && !options->remote
				      ? REPORT_NO_RELAY
				      : REPORT_FAILED,
			      FAULT_PASSING, failure.message);
	return has_sessiond;
}

static bool keeper_create(struct keeper *keeper, struct failure *failure)
{
	struct control *control = &keeper->control;
	uint32_t relay_minor;
	const int64_t relay_delay_us = relay_link_ping(&keeper->relay, &relay_minor);
	struct failure note;

	if (!control_create(control, relay_delay_us, relay_minor, failure))
		return false;
	failure_set(
		&note,
		"the live timer is %u ms, since a shorter one could hang LTTng as it starts here",
		control->live_timer_us / 1000);
	if (control->live_timer_us > keeper->options.live_timer_us)
		report(REPORT_NOTE, FAULT_PASSING, note.message);
	return true;
}

static bool keeper_set_up(struct keeper *keeper)
{
	struct control *control = &keeper->control;
	g_autofree char *relay_path =
		workspace_relay_path(control->workspace, !keeper->options.disk_limit);
	struct failure failure;
	event_set kinds;

	/* Whatever is traced into a session that has lost its relay or its viewer is wasted. */
	if (!control_destroy(control, &failure))
		return report(REPORT_FAILED, control->fault, failure.message);
	workspace_remove_traces(relay_path, keeper->options.session);
	keeper_take_orders(keeper);
	keeper->start_due = keeper->options.remote;
	keeper->dump_due = keeper->kinds_changed = keeper->channels_changed = false;
	keeper->relay_forgot = false;
	if (plan_domain_count(keeper->options.event_kinds) == 0)
		return report(REPORT_FAILED, FAULT_LASTING,
			      "there is nothing to trace; enable a rule that needs events");
	if (keeper->dismissed || !keeper_find_daemons(keeper))
		return false;
	if (!keeper_fit_kinds(keeper, &kinds, &failure) || !keeper_create(keeper, &failure) ||
	    !control_enable(control, kinds, &failure))
		return report(REPORT_FAILED, control->fault, failure.message);
	report_ready(control);
	return true;
}

static bool keeper_carry_out_orders(struct keeper *keeper, struct failure *failure)
{
	struct control *control = &keeper->control;
	event_set kinds;

	if (keeper->kinds_changed) {
		if (!keeper_fit_kinds(keeper, &kinds, failure) ||
		    !control_enable(control, kinds, failure))
			return false;
		keeper->dump_due = true;
	}

	const bool starting = !control->started && keeper->start_due;

	if (starting)
		report(REPORT_STARTING, FAULT_PASSING, "");
	if ((control->started ? keeper->dump_due : keeper->start_due) &&
	    !control_start_or_dump(control, failure)) {
		if (!control->started || control->fault != FAULT_PASSING)
			return false;
		/* A session without a statedump is better than none. */
		report(REPORT_WARNING, FAULT_PASSING, failure->message);
	}
	if (starting)
		report(REPORT_STARTED, FAULT_PASSING, "");
	keeper->start_due = keeper->dump_due = keeper->kinds_changed = false;
	return true;
}

/* Returns when the session has to be made again, or the parent has gone. */
static void keeper_tend(struct keeper *keeper)
{
	const struct relay_address *relay = &keeper->options.control;
	struct failure failure;

	for (int wait = 0;; wait = CHECK_PERIOD_MS) {
		const bool linked = keeper_wait(keeper, wait);

		if (keeper->dismissed || keeper->channels_changed)
			return;
		if (!linked || keeper->relay_forgot) {
			keeper->control.fault = FAULT_PASSING;
			failure_set(&failure,
				    "the relay at %s port %u %s; making the session again",
				    relay->name, relay->port,
				    linked ? "has lost the session" : "went away");
			break;
		}
		if (!control_check(&keeper->control, &failure) ||
		    !keeper_carry_out_orders(keeper, &failure))
			break;
	}
	report(REPORT_FAILED, keeper->control.fault, failure.message);
}

static void keeper_run(struct keeper *keeper)
{
	for (int retry = FIRST_RETRY_MS; !keeper->dismissed;
	     retry = MIN(retry * 3 / 2, LAST_RETRY_MS)) {
		if (keeper_set_up(keeper)) {
			const int64_t since = g_get_monotonic_time();

			keeper_tend(keeper);
			if (g_get_monotonic_time() - since > STEADY_US)
				retry = FIRST_RETRY_MS;
		}
		channel_close(&keeper->relay);
		keeper_wait(keeper, retry);
	}
}

/* Makes the main loop see a hang-up, and ends the process if that takes too long. */
static void on_dismissal(int number)
{
	const unsigned int left = alarm(FAREWELL_LIMIT_S);

	(void) number;
	if (left)
		alarm(left);
	shutdown(STDIN_FILENO, SHUT_RDWR); /* NOLINT(bugprone-signal-handler): POSIX allows it */
}

int tracer_child_main(int argc, char **argv)
{
	struct keeper keeper = { .relay.fd = -1 };
	struct failure failure;

	prctl(PR_SET_NAME, "schedwatch-ctl");
	signal(SIGPIPE, SIG_IGN);
	if (recv(STDIN_FILENO, &keeper.options, sizeof(keeper.options), 0) !=
	    sizeof(keeper.options))
		return EXIT_FAILURE;
	if (argc > 2 && !strcmp(argv[2], TRACER_CHILD_INSPECT))
		return inspect_child_main(&keeper.options);
	if (!control_load(&failure)) {
		report(REPORT_FAILED, FAULT_LASTING, failure.message);
		while (!keeper.dismissed)
			keeper_wait(&keeper, LAST_RETRY_MS);
		return EXIT_FAILURE;
	}
	signal(SIGTERM, on_dismissal);

	g_autofree char *workspace = workspace_path(keeper.options.session);
	const pid_t parent = getppid();

	keeper.control = (struct control){ .options = &keeper.options, .workspace = workspace };
	keeper_run(&keeper);
	control_destroy(&keeper.control, &failure);
	if (getppid() != parent)
		workspace_remove(workspace);
	return EXIT_SUCCESS;
}
