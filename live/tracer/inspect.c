#include "live/tracer/inspect.h"

#include "live/tracer/daemon.h"
#include "live/tracer/modules.h"
#include "live/tracer/plan.h"
#include "live/tracer/relay_link.h"
#include "live/tracer/tracer_child.h"
#include "live/tracer/workspace.h"

#include <errno.h>
#include <grp.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define DEFAULT_TIME_LIMIT_MS 10000
#define OLDEST_MINOR_VERSION 11

/* From the child. One with no subject is the last. */
struct finding {
	enum finding_level level;
	char subject[32];
	char message[sizeof(struct failure)];
};

static const struct probe {
	const char *subject;
	const char *module;
	enum event_kind kind;
	enum finding_level level; /* if it is wanted and missing */
	const char *advice;
} probes[] = {
	{ "sched probe", "lttng-probe-sched", EVENT_SWITCH, FINDING_FAILURE,
	  CONTROL_REMEDY_MODULES },
	{ "statedump probe", "lttng-probe-statedump", EVENT_THREAD_DUMP, FINDING_WARNING,
	  "threads that are already running will have no process id, so " CONTROL_REMEDY_MODULES },
	{ "kvm probe", "lttng-probe-kvm", EVENT_KVM_OTHER, FINDING_WARNING,
	  "vCPUs will be found by their thread names only, so start QEMU with -name "
	  "NAME,debug-threads=on" },
	{ "kvm_x86 probe", "lttng-probe-kvm-x86", EVENT_KVM_EXIT, FINDING_WARNING,
	  "preemption is found without its events, and " CONTROL_REMEDY_KVM },
	{ "irq probe", "lttng-probe-irq", EVENT_IRQ_ENTRY, FINDING_WARNING,
	  "interrupts will not be seen, so " CONTROL_REMEDY_MODULES },
};

G_GNUC_PRINTF(3, 4)
static void tell(enum finding_level level, const char *subject, const char *format, ...)
{
	struct finding finding = { .level = level };
	va_list arguments;

	g_strlcpy(finding.subject, subject, sizeof(finding.subject));
	va_start(arguments, format);
	g_vsnprintf(finding.message, sizeof(finding.message), format, arguments);
	va_end(arguments);
	send(STDIN_FILENO, &finding, sizeof(finding), MSG_NOSIGNAL);
}

static void inspect_version(void)
{
	g_autofree char *output = NULL;
	char *rest;

	if (!g_spawn_command_line_sync("lttng-sessiond --version", &output, NULL, NULL, NULL))
		return;

	const guint64 major = g_ascii_strtoull(g_strstrip(output), &rest, 10);
	const guint64 minor = *rest == '.' ? g_ascii_strtoull(rest + 1, NULL, 10) : 0;

	if (major > 2 || (major == 2 && minor >= OLDEST_MINOR_VERSION))
		tell(FINDING_OK, "LTTng", "version %s", output);
	else
		tell(FINDING_FAILURE, "LTTng",
		     "version '%s' is not supported; install lttng-tools 2.%d or later", output,
		     OLDEST_MINOR_VERSION);
}

static void inspect_absent_daemon(const char *subject, const char *program)
{
	g_autofree char *path = g_find_program_in_path(program);

	if (path)
		tell(FINDING_OK, subject, "%s is not running, and will be started", program);
	else
		tell(FINDING_FAILURE, subject, "%s is not installed; install lttng-tools", program);
}

static void inspect_session_daemon(const struct tracer_options *options, bool alive)
{
	g_autofree char *workspace = workspace_path(options->session);
	struct control control = { .options = options, .workspace = workspace };
	struct failure failure;

	if (!alive)
		inspect_absent_daemon("session daemon", "lttng-sessiond");
	else if (control_name_is_usable(&control, &failure))
		tell(FINDING_OK, "session daemon", "lttng-sessiond is running");
	else
		tell(FINDING_FAILURE, "session daemon", "%s", failure.message);
}

static void inspect_relay(const struct tracer_options *options)
{
	struct failure failure;
	struct channel link;

	if (relay_link_open(&link, &options->control, &failure)) {
		tell(FINDING_OK, "relay", "lttng-relayd answers at %s port %u",
		     options->control.name, options->control.port);
		channel_close(&link);
	} else if (link.error == ECONNREFUSED && !options->remote) {
		inspect_absent_daemon("relay", "lttng-relayd");
	} else {
		tell(FINDING_FAILURE, "relay", "%s", failure.message);
	}
}

static void inspect_workspace(const char *session)
{
	g_autofree char *folder = workspace_path(session);

	while (!g_file_test(folder, G_FILE_TEST_EXISTS) && strlen(folder) > 1) {
		char *parent = g_path_get_dirname(folder);

		g_free(folder);
		folder = parent;
	}
	if (access(folder, W_OK | X_OK))
		tell(FINDING_FAILURE, "permissions",
		     "cannot write in %s, where the session's lock belongs; make it writable for "
		     "this user",
		     folder);
}

/* Returns whether the session daemon, if it runs, is one that can trace the kernel. */
static bool inspect_permissions(bool alive)
{
	const struct group *tracing = getgrnam("tracing");

	if (getuid() == 0) {
		tell(FINDING_OK, "permissions", "running as root");
		return true;
	}
	if (!tracing || !group_member(tracing->gr_gid) || !alive) {
		tell(FINDING_FAILURE, "permissions", "this user cannot trace the kernel; %s",
		     CONTROL_REMEDY_ROOT);
		return false;
	}
	tell(FINDING_OK, "permissions", "a member of the group 'tracing'");
	return true;
}

/* Returns whether they are there. */
static bool inspect_modules(void)
{
	const char *subject = "kernel modules";
	struct failure failure;

	if (!modules_can_load(&failure))
		tell(FINDING_FAILURE, subject, "%s", failure.message);
	else
		tell(FINDING_OK, subject, "lttng-modules is %s",
		     module_is_loaded("lttng-tracer") ? "loaded" : "installed");
	return module_is_installed("lttng-tracer");
}

/* `tracepoints` is NULL if no daemon could be asked. */
static void inspect_probe(const struct probe *probe, event_set wanted_kinds,
			  const char *const *tracepoints)
{
	const event_set bit = EVENT_BIT(probe->kind);
	const bool installed = module_is_installed(probe->module);

	if (tracepoints ? plan_fit_kernel(bit, tracepoints) != 0 : installed)
		tell(FINDING_OK, probe->subject, "%s is %s", probe->module,
		     tracepoints ? "loaded" : "installed");
	else if (!(wanted_kinds & bit))
		tell(FINDING_OK, probe->subject, "%s is absent, and not needed", probe->module);
	else if (installed)
		tell(probe->level, probe->subject, "%s is not loaded; run 'modprobe %s'",
		     probe->module, probe->module);
	else
		tell(probe->level, probe->subject, "%s is not installed; %s", probe->module,
		     probe->advice);
}

static void inspect_kernel(event_set wanted_kinds, bool alive)
{
	const bool permitted = inspect_permissions(alive);
	g_auto(GStrv) tracepoints = NULL;
	struct failure failure;

	if (!inspect_modules())
		return;
	/* Asked without the modules loaded, the daemon would load them. */
	if (permitted && alive && module_is_loaded("lttng-tracer")) {
		tracepoints = control_list_tracepoints(&failure);
		if (!tracepoints)
			tell(FINDING_FAILURE, "kernel tracer", "%s", failure.message);
	} else if (permitted && alive) {
		tell(FINDING_WARNING, "kernel tracer",
		     "lttng-sessiond has not loaded the modules; restart it without --no-kernel");
	}
	for (size_t i = 0; i < G_N_ELEMENTS(probes); i++)
		inspect_probe(&probes[i], wanted_kinds, (const char *const *) tracepoints);
}

int inspect_child_main(const struct tracer_options *options)
{
	struct failure failure;

	inspect_version();
	if (options->control.port)
		inspect_relay(options);
	inspect_workspace(options->session);
	if (control_load(&failure)) {
		const bool alive = control_daemon_is_alive();

		inspect_session_daemon(options, alive);
		if (plan_has_domain(options->event_kinds, false))
			inspect_kernel(options->event_kinds, alive);
	} else {
		tell(FINDING_FAILURE, "LTTng", "%s", failure.message);
	}
	tell(FINDING_OK, "", "done");
	return EXIT_SUCCESS;
}

void inspect_machine(const struct tracer_options *options,
		     void (*report)(void *context, enum finding_level level, const char *subject,
				    const char *message),
		     void *context)
{
	const int limit =
		options->time_limit_ms ? (int) options->time_limit_ms : DEFAULT_TIME_LIMIT_MS;
	const struct timeval patience = { limit / 1000, limit % 1000 * 1000L };
	struct failure failure;
	struct finding finding;
	ssize_t size;
	int channel;
	const pid_t pid = tracer_child_spawn(options, TRACER_CHILD_INSPECT, -1, &channel, &failure);

	if (pid < 0) {
		report(context, FINDING_FAILURE, "LTTng", failure.message);
		return;
	}
	setsockopt(channel, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	while ((size = TEMP_FAILURE_RETRY(recv(channel, &finding, sizeof(finding), 0))) > 0 &&
	       finding.subject[0])
		report(context, finding.level, finding.subject, finding.message);
	if (size <= 0)
		report(context, FINDING_FAILURE, "session daemon",
		       "LTTng does not answer; restart lttng-sessiond, and check that its relay is "
		       "not stuck");
	process_finish(pid, size > 0 ? g_get_monotonic_time() + G_USEC_PER_SEC : 0);
	close(channel);
}
