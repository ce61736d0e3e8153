#include "live/tracer/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define POLL_US 2000
/* How long a killed process is waited for. One that is stuck in the kernel is left to init. */
#define KILL_WAIT_US 30000

static void daemon_read_errors(struct daemon *daemon)
{
	char text[4096];
	const ssize_t size = read(daemon->errors.fd, text, sizeof(text) - 1);

	if (size == 0)
		ev_io_stop(daemon->loop, &daemon->errors);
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

static void on_errors(struct ev_loop *loop, ev_io *watcher, int events)
{
	(void) loop, (void) events;
	daemon_read_errors(watcher->data);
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

	(void) loop, (void) events;
	daemon_read_errors(daemon);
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

bool daemon_start(struct daemon *daemon, const char *const *argv, char *const *environment,
		  struct failure *failure)
{
	int errors[2];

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
