#include "live/tracer/tracer_child.h"

#include "live/system/child.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

pid_t tracer_child_spawn(const struct tracer_options *options, const char *job, int lock,
			 int *channel, struct failure *failure)
{
	const char *const argv[] = { CHILD_SELF, TRACER_CHILD, job, NULL };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) {
		failure_set(failure, "cannot make a socket: %s; raise the limit on open files",
			    strerror(errno));
		return -1;
	}
	send(ends[0], options, sizeof(*options), MSG_NOSIGNAL);

	const struct child_spec spec = {
		.argv = argv,
		.input = ends[1],
		.output = lock,
		.errors = -1,
		.death_signal = SIGTERM,
	};
	const pid_t pid = child_spawn(&spec, failure);

	close(ends[1]);
	if (pid < 0)
		close(ends[0]);
	else
		*channel = ends[0];
	return pid;
}
