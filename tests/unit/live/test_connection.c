/* A connection to a name with two addresses, which are listeners on the loopback. */
#include "live/relay/resolver.h"
#include "live/relay/viewer/connection.h"

#include <netinet/in.h>
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

static struct sockaddr_in listeners[2];
static size_t listener_count;

/* Takes the place of the library's. The C library frees a list one entry at a time. */
int resolver_look_up(const struct relay_address *relay, int flags, struct addrinfo **addresses)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM };

	(void) relay;
	if (flags & AI_NUMERICHOST)
		return EAI_NONAME;
	for (size_t i = 0; i < listener_count; i++, addresses = &(*addresses)->ai_next) {
		if (getaddrinfo("127.0.0.1", NULL, &hints, addresses))
			return EAI_FAIL;
		*(struct sockaddr_in *) (*addresses)->ai_addr = listeners[i];
	}
	return 0;
}

/* It has room for one connection, and drops the packets of any other. */
static int add_listener(void)
{
	const struct sockaddr_in any_port = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr_in *address = &listeners[listener_count++];
	const int listener = socket(AF_INET, SOCK_STREAM, 0);

	assert_return_code(bind(listener, (const struct sockaddr *) &any_port, sizeof(any_port)),
			   0);
	assert_return_code(listen(listener, 0), 0);
	assert_return_code(getsockname(listener, (struct sockaddr *) address,
				       &(socklen_t){ sizeof(*address) }),
			   0);
	return listener;
}

static void on_failed(void *context, const struct failure *failure)
{
	(void) context;
	fail_msg("%s", failure->message);
}

static void on_called(struct ev_loop *loop, ev_io *io, int events)
{
	(void) events;
	ev_io_stop(loop, io);
	ev_break(loop, EVBREAK_ALL);
}

static void an_address_that_drops_packets_gives_way_to_the_next(void **state)
{
	const int full = add_listener();
	const int vacant = add_listener();
	const int filler = socket(AF_INET, SOCK_STREAM, 0);
	const struct connection_sink sink = { .failed = on_failed };
	struct ev_loop *loop = ev_loop_new(EVFLAG_AUTO);
	ev_io called;

	(void) state;
	assert_return_code(
		connect(filler, (const struct sockaddr *) listeners, sizeof(struct sockaddr_in)),
		0);

	struct connection *connection =
		connection_open(loop, &(struct relay_address){ .name = "relay" }, 10, &sink);

	ev_io_init(&called, on_called, vacant, EV_READ);
	ev_io_start(loop, &called);
	ev_run(loop, 0);
	assert_false(ev_is_active(&called));
	connection_close(connection);
	ev_loop_destroy(loop);
	close(filler);
	close(vacant);
	close(full);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_address_that_drops_packets_gives_way_to_the_next),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
