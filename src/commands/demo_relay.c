#include "src/commands/demo_relay.h"

#include "live/relay/listing.h"
#include "live/system/child.h"
#include "live/system/tree.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define RELAY_START_LIMIT_US (10 * G_USEC_PER_SEC)
#define RELAY_POLL_US 10000
/* Another program may take a port between its choice and the relay's start. */
#define RELAY_ATTEMPTS 3

#define BUNDLE(name)                                                                 \
	__asm__(".pushsection .rodata\n"                                             \
		".globl demo_" #name ", demo_" #name "_end\n"                        \
		"demo_" #name ": .incbin \"" DEMO_RECORDINGS "/" #name ".tar.xz\"\n" \
		"demo_" #name "_end:\n"                                              \
		".popsection\n");                                                    \
	extern const char demo_##name[], demo_##name##_end[]
BUNDLE(tour);
BUNDLE(fused);

static pid_t spawn(const char *const *argv, char *const *environment, int errors,
		   struct failure *failure)
{
	return child_spawn(&(struct child_spec){ argv, environment, -1, -1, errors, 0 }, failure);
}

static bool unpack(const struct demo_relay *setup, const char *start, const char *end,
		   struct failure *failure)
{
	g_autofree char *archive = g_build_filename(setup->directory, "recording.tar.xz", NULL);
	const char *const argv[] = { "tar", "-xJf", archive, "-C", setup->directory, NULL };
	const gssize size = (gssize) ((uintptr_t) end - (uintptr_t) start);
	int status = -1;

	if (g_file_set_contents_full(archive, start, size, G_FILE_SET_CONTENTS_NONE, 0600, NULL)) {
		const pid_t tar = spawn(argv, NULL, -1, failure);

		if (tar > 0)
			waitpid(tar, &status, 0);
		unlink(archive);
	}
	return status == 0 || failure_set(failure,
					  "cannot unpack the recording into %s; it takes tar, "
					  "xz-utils and 30 MB of space",
					  setup->directory);
}

static void choose_ports(struct demo_relay *setup)
{
	uint16_t *const ports[] = { &setup->control_port, &setup->data_port, &setup->live_port };
	int sockets[G_N_ELEMENTS(ports)];

	for (size_t i = 0; i < G_N_ELEMENTS(ports); i++) {
		struct sockaddr_in address = { .sin_family = AF_INET,
					       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
		socklen_t size = sizeof(address);

		sockets[i] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
		if (!bind(sockets[i], (struct sockaddr *) &address, size))
			getsockname(sockets[i], (struct sockaddr *) &address, &size);
		*ports[i] = ntohs(address.sin_port);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(ports); i++)
		close(sockets[i]);
}

static void end_process(pid_t *pid)
{
	if (*pid > 0 && waitpid(*pid, NULL, WNOHANG) == 0) {
		kill(-*pid, SIGKILL);
		waitpid(*pid, NULL, 0);
	}
	*pid = 0;
}

static bool await_relay(const struct demo_relay *setup, struct failure *failure)
{
	const struct relay_address address = { "127.0.0.1", setup->live_port };
	const gint64 deadline = g_get_monotonic_time() + RELAY_START_LIMIT_US;

	while (g_get_monotonic_time() < deadline && waitpid(setup->relay, NULL, WNOHANG) == 0) {
		g_autofree struct relay_session *sessions = NULL;
		size_t count;

		if (listing_fetch(&address, &sessions, &count, failure))
			return true;
		g_usleep(RELAY_POLL_US);
	}
	return failure_set(failure, "lttng-relayd did not start; run it by hand to see why");
}

static bool start_relay(struct demo_relay *setup, struct failure *failure)
{
	g_autofree char *output = g_strdup_printf("--output=%s/relay", setup->directory);
	g_autofree char *health = g_build_filename(setup->directory, "health", NULL);
	g_auto(GStrv) environment = g_get_environ();
	char control[48], data[48], live[48];
	const char *const argv[] = { "lttng-relayd", control, data, live, output, NULL };

	environment = g_environ_setenv(environment, "LTTNG_HOME", setup->directory, TRUE);
	environment = g_environ_setenv(environment, "LTTNG_RELAYD_HEALTH", health, TRUE);
	for (int attempt = 0; attempt < RELAY_ATTEMPTS; attempt++) {
		choose_ports(setup);
		snprintf(control, sizeof(control), "-Ctcp://127.0.0.1:%u", setup->control_port);
		snprintf(data, sizeof(data), "-Dtcp://127.0.0.1:%u", setup->data_port);
		snprintf(live, sizeof(live), "-Ltcp://127.0.0.1:%u", setup->live_port);
		setup->relay = spawn(argv, environment, -1, failure);
		if (setup->relay < 0)
			return failure_set(failure, "%s; install lttng-tools", failure->message);
		if (await_relay(setup, failure))
			return true;
		end_process(&setup->relay);
	}
	return false;
}

bool demo_relay_start(struct demo_relay *setup, struct failure *failure)
{
	setup->directory = g_dir_make_tmp("schedwatch-demo-XXXXXX", NULL);
	if (!setup->directory)
		return failure_set(failure, "cannot make a folder in %s: %s; set TMPDIR to another",
				   g_get_tmp_dir(), strerror(errno));
	return unpack(setup, demo_tour, demo_tour_end, failure) &&
	       unpack(setup, demo_fused, demo_fused_end, failure) && start_relay(setup, failure);
}

bool demo_relay_play(struct demo_relay *setup, const struct demo_session *session,
		     const char *speed, struct failure *failure)
{
	g_autofree char *trace = g_build_filename(setup->directory, session->trace, NULL);
	g_autofree char *relay = g_strdup_printf("--relay=net://127.0.0.1:%u:%u",
						 setup->control_port, setup->data_port);
	g_autofree char *live = g_strdup_printf("--live-port=%u", setup->live_port);
	const char *const argv[] = { CHILD_SELF,    "replay",  trace,	      relay,
				     live,	    "--host",  session->host, "--session",
				     session->name, "--speed", speed,	      "--quiet",
				     NULL };

	g_assert(setup->replay_count < DEMO_REPLAY_LIMIT);
	return (setup->replays[setup->replay_count++] = spawn(argv, NULL, STDERR_FILENO, failure)) >
	       0;
}

void demo_relay_end(struct demo_relay *setup)
{
	for (size_t i = 0; i < setup->replay_count; i++)
		end_process(&setup->replays[i]);
	end_process(&setup->relay);
	if (setup->directory)
		tree_remove(setup->directory);
	g_clear_pointer(&setup->directory, g_free);
}
