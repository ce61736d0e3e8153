#include "live/tracer/daemon.h"

#include "live/tracer/plan.h"
#include "live/tracer/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_US 2000
/* How long a killed process is waited for. One that is stuck in the kernel is left to init. */
#define KILL_WAIT_US 30000
/* Taking the place of a daemon that is only being restarted would keep it from coming back. */
#define RESTART_GRACE_US (INT64_C(5) * G_USEC_PER_SEC)

static void on_errors(struct ev_loop *loop, ev_io *watcher, int events)
{
	struct daemon *daemon = watcher->data;
	char text[4096];
	const ssize_t size = read(daemon->errors.fd, text, sizeof(text) - 1);

	(void) events;
	if (size == 0)
		ev_io_stop(loop, watcher);
	if (size <= 0 || daemon->complaint[0])
		return;
	text[size] = '\0';

	const char *error = strcasestr(text, "error");

	if (!error)
		return;

	/* Without its prefix, which may hold the time, the same trouble reads the same. */
	const char *cause = strstr(error, ": ");

	cause = cause ? cause + 2 : error;
	g_strlcpy(daemon->complaint, cause,
		  MIN(strcspn(cause, "\n") + 1, sizeof(daemon->complaint)));
}

static void daemon_forget(struct daemon *daemon)
{
	ev_child_stop(daemon->loop, &daemon->exit);
	ev_io_stop(daemon->loop, &daemon->errors);
	close(daemon->errors.fd);
	daemon->pid = 0;
}

static void on_end(struct ev_loop *loop, ev_child *watcher, int events)
{
	struct daemon *daemon = watcher->data;
	struct failure failure;
	char how[64];

	(void) events;
	ev_invoke(loop, &daemon->errors, EV_READ);
	daemon_kill(daemon); /* its consumers may have outlived it */
	daemon_forget(daemon);
	child_describe_status(watcher->rstatus, how, sizeof(how));
	if (WIFEXITED(watcher->rstatus) && daemon->complaint[0])
		failure_set(&failure, "%s %s (%s); see 'schedwatch check'", daemon->program, how,
			    daemon->complaint);
	else
		failure_set(&failure, "%s %s; starting it again", daemon->program, how);
	daemon->ended(daemon->context, daemon, &failure);
}

/* `environment` is NULL to inherit. */
static bool start(struct daemon *daemon, const char *const *argv, char *const *environment,
		  struct failure *failure)
{
	int errors[2];

	daemon->started_at = g_get_monotonic_time();
	daemon->attempts++;
	if (pipe2(errors, O_CLOEXEC | O_NONBLOCK))
		return failure_set(failure, "cannot run %s: %s; raise the limit on open files",
				   daemon->program, strerror(errno));

	const struct child_spec spec = {
		.argv = argv,
		.environment = environment,
		.input = -1,
		.output = -1,
		.errors = errors[1],
		.death_signal = daemon->stop_signal,
	};
	const pid_t pid = child_spawn(&spec, failure);

	close(errors[1]);
	if (pid < 0) {
		close(errors[0]);
		return failure_set(failure, "%s; install lttng-tools", failure->message);
	}
	daemon->pid = pid;
	daemon->complaint[0] = '\0';
	ev_child_init(&daemon->exit, on_end, pid, 0);
	ev_io_init(&daemon->errors, on_errors, errors[0], EV_READ);
	daemon->exit.data = daemon->errors.data = daemon;
	ev_child_start(daemon->loop, &daemon->exit);
	ev_io_start(daemon->loop, &daemon->errors);
	return true;
}

bool daemon_start_sessiond(struct daemon *daemon, const struct tracer_options *options,
			   struct failure *failure)
{
	const bool kernel = getuid() == 0 && plan_has_domain(options->event_kinds, false);
	const char *const argv[] = { daemon->program, kernel ? NULL : "--no-kernel", NULL };

	return start(daemon, argv, NULL, failure);
}

bool daemon_start_relay(struct daemon *daemon, const struct tracer_options *options,
			const char *workspace, struct failure *failure)
{
	/* A relay has no authentication, so it gets a loopback address whatever the name says. */
	const char *host = strchr(options->control.name, ':') ? "tcp6://[::1]" : "tcp://127.0.0.1";
	g_autofree char *control =
		g_strdup_printf("--control-port=%s:%u", host, options->control.port);
	g_autofree char *data = g_strdup_printf("--data-port=%s:%u", host, options->data_port);
	g_autofree char *live = g_strdup_printf("--live-port=%s:%u", host, options->live_port);
	g_autofree char *folder = workspace_relay_path(workspace, !options->disk_limit);
	g_autofree char *parent = g_path_get_dirname(folder);
	g_autofree char *output = g_strconcat("--output=", folder, NULL);
	const char *const argv[] = { daemon->program,	       control, data, live, output,
				     "--group-output-by-host", NULL };
	/* Left in its usual place, a killed relay's health socket would stay there for good. */
	g_autofree char *health = g_build_filename(folder, "health", NULL);
	g_auto(GStrv) environment =
		g_environ_setenv(g_get_environ(), "LTTNG_RELAYD_HEALTH", health, TRUE);

	workspace_remove_relay(workspace);
	mkdir(parent, 0750); /* the query socket may come to share it */
	mkdir(folder, 0700);
	return start(daemon, argv, environment, failure);
}

void daemon_served(struct daemon *daemon)
{
	daemon->foreign = !daemon->pid;
	daemon->not_before = 0;
	daemon->attempts = 0;
}

enum daemon_absence daemon_missed(struct daemon *daemon, const struct tracer_options *options)
{
	const int64_t now = g_get_monotonic_time();

	if (daemon->pid) {
		if (now - daemon->started_at > INT64_C(1000) * options->time_limit_ms)
			daemon_kill(daemon);
		return ABSENCE_PASSING;
	}
	if (daemon->foreign) {
		daemon->foreign = false;
		daemon->not_before = now + RESTART_GRACE_US;
		return ABSENCE_NEW;
	}
	return now < daemon->not_before ? ABSENCE_PASSING : ABSENCE_LASTING;
}

void daemon_stop(const struct daemon *daemon)
{
	if (daemon->pid)
		kill(daemon->pid, daemon->stop_signal);
}

void daemon_kill(const struct daemon *daemon)
{
	if (daemon->pid)
		kill(-daemon->pid, SIGKILL);
}

void daemon_close(struct daemon *daemon, int64_t deadline)
{
	if (!daemon->pid)
		return;
	process_finish(daemon->pid, deadline);
	daemon_forget(daemon);
}

static void reap_until(pid_t pid, int64_t deadline)
{
	while (waitpid(pid, NULL, WNOHANG) == 0 && g_get_monotonic_time() < deadline)
		g_usleep(POLL_US);
}

void process_finish(pid_t pid, int64_t deadline)
{
	reap_until(pid, deadline);
	kill(-pid, SIGKILL);
	reap_until(pid, g_get_monotonic_time() + KILL_WAIT_US);
}
