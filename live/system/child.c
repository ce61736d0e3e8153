#include "live/system/child.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* In the child, where the parent learns why exec failed. */
#define REPORT_FD 3
#define CHILD_STACK_BYTES 65536
/* A frame that ends in an exec would leave AddressSanitizer's marks on the parent's stack. */
#define IN_CHILD __attribute__((no_sanitize_address))

struct birth {
	const struct child_spec *spec;
	pid_t parent;
	int report;
};

static IN_CHILD bool arrange_descriptors(const struct child_spec *spec, int report)
{
	int sources[] = { spec->input, spec->output, spec->errors, report };

	/* Copy them out of the way first: one may sit where another has to go. */
	for (int fd = 0; fd <= REPORT_FD; fd++) {
		const int source = sources[fd] < 0 ? open("/dev/null", O_RDWR) : sources[fd];

		sources[fd] = fcntl(source, F_DUPFD, REPORT_FD + 1);
		if (sources[fd] < 0)
			return false;
	}
	for (int fd = 0; fd <= REPORT_FD; fd++)
		dup3(sources[fd], fd, fd == REPORT_FD ? O_CLOEXEC : 0);
	closefrom(REPORT_FD + 1);
	return true;
}

/* It borrows the parent's memory until the exec, so it may only make system calls. */
static IN_CHILD int become_child(void *context)
{
	const struct birth *birth = context;
	const struct child_spec *spec = birth->spec;
	int report = birth->report;
	sigset_t none;

	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, spec->death_signal ? spec->death_signal : SIGKILL);
	if (getppid() != birth->parent)
		return 127;
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (arrange_descriptors(spec, report)) {
		report = REPORT_FD;
		execvpe(spec->argv[0], (char *const *) spec->argv,
			spec->environment ? spec->environment : environ);
	}

	const int error = errno;

	return write(report, &error, sizeof(error)) < 0 ? 126 : 127;
}

pid_t child_spawn(const struct child_spec *spec, struct failure *failure)
{
	alignas(16) char stack[CHILD_STACK_BYTES];
	sigset_t all, before;
	int report[2];

	if (pipe2(report, O_CLOEXEC)) {
		failure_set(failure, "cannot run %s: %s", spec->argv[0], strerror(errno));
		return -1;
	}
	/* The parent's handlers must not run in the child. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	/* fork() would take longer the more history there is, and posix_spawn() has no death
	 * signal. */
	struct birth birth = { spec, getpid(), report[1] };
	pid_t pid = clone(become_child, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD,
			  &birth);
	int error = errno;

	close(report[1]);
	if (pid > 0 && read(report[0], &error, sizeof(error)) > 0) {
		waitpid(pid, NULL, 0);
		pid = -1;
	}
	close(report[0]);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (pid < 0)
		failure_set(failure, "cannot run %s: %s", spec->argv[0], strerror(error));
	return pid;
}

void child_describe_status(int status, char *text, size_t size)
{
	if (WIFSIGNALED(status))
		snprintf(text, size, "was ended by signal %d (%s)", WTERMSIG(status),
			 strsignal(WTERMSIG(status)));
	else
		snprintf(text, size, "exited with status %d", WEXITSTATUS(status));
}
