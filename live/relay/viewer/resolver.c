#include "live/relay/viewer/resolver.h"

#include <glib.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* The thread's own: it shares nothing else, so it can be abandoned. */
struct lookup {
	struct relay_address relay;
	int socket;
};

static void resolve(const struct relay_address *relay, int flags, struct resolution *resolution)
{
	const struct addrinfo hints = { .ai_flags = flags | AI_NUMERICSERV,
					.ai_socktype = SOCK_STREAM };
	struct addrinfo *list;
	char port[8];

	g_snprintf(port, sizeof(port), "%u", relay->port);
	memset(resolution, 0, sizeof(*resolution));
	resolution->error = getaddrinfo(relay->name, port, &hints, &list);
	if (resolution->error)
		return;
	for (const struct addrinfo *at = list; at && resolution->count < RESOLVED_ADDRESS_LIMIT;
	     at = at->ai_next)
		memcpy(&resolution->addresses[resolution->count++], at->ai_addr, at->ai_addrlen);
	freeaddrinfo(list);
}

static void answer(int socket, const struct resolution *resolution)
{
	send(socket, resolution, sizeof(*resolution), MSG_NOSIGNAL);
	close(socket);
}

static void *look_up(void *argument)
{
	g_autofree struct lookup *lookup = argument;
	struct resolution resolution;

	resolve(&lookup->relay, 0, &resolution);
	answer(lookup->socket, &resolution);
	return NULL;
}

/* Signals are left to the loop's thread. */
static bool start_thread(const struct relay_address *relay, int socket)
{
	struct lookup *lookup = g_new(struct lookup, 1);
	sigset_t all, previous;
	pthread_t thread;

	*lookup = (struct lookup){ *relay, socket };
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);

	const bool started = !pthread_create(&thread, NULL, look_up, lookup);

	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	if (started)
		pthread_detach(thread);
	else
		g_free(lookup);
	return started;
}

int resolver_start(const struct relay_address *relay)
{
	struct resolution resolution;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends))
		return -1;
	resolve(relay, AI_NUMERICHOST, &resolution);
	if (!resolution.error || !start_thread(relay, ends[1]))
		answer(ends[1], &resolution);
	return ends[0];
}
