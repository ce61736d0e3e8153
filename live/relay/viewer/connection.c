#include "live/relay/viewer/connection.h"

#include "live/relay/resolver.h"
#include "live/relay/viewer/inbox.h"
#include "live/system/worker.h"

#include <errno.h>
#include <glib.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

/*
 * The relay serves all its viewers from one thread, which blocks on half a request and on a full
 * socket. So the requests in flight always fit our socket's buffer, and their answers are bounded.
 */
#define FLIGHT_REQUEST_LIMIT 1024
#define FLIGHT_DATA_LIMIT ((size_t) 1 << 20)
/* As much as Linux lets the relay's socket hold. Distant is a round trip of this many seconds. */
#define DISTANT_FLIGHT_DATA_LIMIT ((size_t) 4 << 20)
#define DISTANT_ROUND_TRIP 0.01
/*
 * The relay writes each reply by itself, and a wake-up costs more than a reply does. So this many
 * or more are left to gather, until all are in or for about the seconds that they take a relay.
 */
#define GATHER_COUNT 8
#define GATHER_TIME_EACH 30e-6
#define GATHER_TIME_LIMIT 3e-3
/* Seconds for an address to accept, while the name has others. */
#define ADDRESS_PATIENCE 2.0
/*
 * If this process was stopped as it made a request, that looks long overdue once it is sent. So the
 * relay gets these seconds more, from when patience is first seen to have run out.
 */
#define LAST_CHANCE 0.25

struct connection {
	struct ev_loop *loop;
	struct connection_sink sink;
	struct relay_address relay;
	enum {
		RESOLVING,
		CONNECTING,
		CONNECTED,
		FAILED
	} state;
	bool greeted;
	int error;		 /* of the last attempt to connect */
	int lookup_error;	 /* as from getaddrinfo() */
	struct worker *resolver; /* NULL unless a name is being looked up */
	struct addrinfo *addresses, *next_address;
	ev_io io;	  /* its descriptor is -1 while there is no socket */
	ev_timer attempt; /* moves on to the next address, if one remains */
	ev_timer gathering;
	int low_water; /* the socket is readable with this many bytes */
	bool quiet;    /* nothing came in a gathering, so the next byte is waited for */
	ev_timer patience;
	ev_tstamp patience_s, last_heard;
	ev_tstamp overdue_since; /* the `last_heard` for which it has had its last chance */
	bool was_idle;		 /* at `last_heard`, so that the next reply takes one round trip */
	ev_tstamp round_trip;

	GArray *requests; /* struct viewer_request: those that are not yet in flight */
	GByteArray *output;
	struct inbox *inbox;
};

/* It may outlast the connection. */
struct lookup {
	struct job job;
	struct connection *connection; /* for `done` alone */
	struct relay_address relay;
	struct addrinfo *addresses;
	int error;
};

static void watch(struct connection *self, int socket, int events)
{
	ev_timer_stop(self->loop, &self->attempt);
	ev_io_stop(self->loop, &self->io);
	if (self->io.fd >= 0 && self->io.fd != socket) {
		ev_timer_stop(self->loop, &self->gathering);
		close(self->io.fd);
	}
	self->io.fd = -1;
	if (socket < 0)
		return;
	ev_io_set(&self->io, socket, events);
	ev_io_start(self->loop, &self->io);
}

static void fail(struct connection *self, const char *what, const char *detail, const char *remedy)
{
	g_autofree char *url = url_format(&self->relay, NULL, NULL);
	struct failure failure;

	failure_set(&failure, "the relay at %s %s%s%s; %s", url, what, detail ? ": " : "",
		    detail ? detail : "", remedy);
	self->state = FAILED;
	g_clear_pointer(&self->resolver, worker_close);
	watch(self, -1, 0);
	ev_timer_stop(self->loop, &self->patience);
	self->sink.failed(self->sink.context, &failure);
}

static const char *remedy_for_bad_answer(const struct connection *self)
{
	return self->greeted ? "check that lttng-relayd is still running, and see its log"
			     : "check that this is lttng-relayd's live port (5344 by default)";
}

static void connect_next(struct connection *self)
{
	if (self->lookup_error) {
		fail(self, "cannot be found", gai_strerror(self->lookup_error), "check its name");
		return;
	}
	while (self->next_address) {
		const struct addrinfo *address = self->next_address;
		const int candidate =
			socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

		self->next_address = address->ai_next;
		if (candidate >= 0 && (!connect(candidate, address->ai_addr, address->ai_addrlen) ||
				       errno == EINPROGRESS)) {
			self->state = CONNECTING;
			watch(self, candidate, EV_WRITE);
			if (self->next_address)
				ev_timer_again(self->loop, &self->attempt);
			return;
		}
		self->error = errno;
		if (candidate >= 0)
			close(candidate);
	}
	fail(self, "cannot be reached", g_strerror(self->error),
	     "check that lttng-relayd is running there, and that its live port is open to this "
	     "host");
}

static void run_lookup(struct job *job)
{
	struct lookup *lookup = (struct lookup *) job;

	lookup->error = resolver_look_up(&lookup->relay, 0, &lookup->addresses);
}

static void finish_lookup(struct job *job)
{
	struct lookup *lookup = (struct lookup *) job;
	struct connection *self = lookup->connection;

	g_clear_pointer(&self->resolver, worker_close);
	self->lookup_error = lookup->error;
	self->next_address = self->addresses = g_steal_pointer(&lookup->addresses);
	connect_next(self);
}

static void release_lookup(struct job *job)
{
	g_clear_pointer(&((struct lookup *) job)->addresses, freeaddrinfo);
	g_free(job);
}

/* Only a name takes a thread. If none can be had, the name counts as not found. */
static void start_resolving(struct connection *self)
{
	const struct lookup lookup = {
		{ run_lookup, finish_lookup, release_lookup }, self, self->relay, NULL, 0
	};
	struct failure ignored;

	self->lookup_error = resolver_look_up(&self->relay, AI_NUMERICHOST, &self->addresses);
	self->next_address = self->addresses;
	if (self->lookup_error)
		self->resolver = worker_open(self->loop, "resolver", &ignored);
	if (self->resolver)
		worker_submit(self->resolver, g_memdup2(&lookup, sizeof(lookup)));
	else
		ev_timer_start(self->loop, &self->attempt);
}

static void set_tcp_option(const struct connection *self, int option)
{
	setsockopt(self->io.fd, IPPROTO_TCP, option, &(int){ 1 }, sizeof(int));
}

static void finish_connecting(struct connection *self)
{
	getsockopt(self->io.fd, SOL_SOCKET, SO_ERROR, &self->error, &(socklen_t){ sizeof(int) });
	if (self->error) {
		connect_next(self);
		return;
	}
	self->state = CONNECTED;
	set_tcp_option(self, TCP_NODELAY);
	watch(self, self->io.fd, EV_READ);
	connection_flush(self);
}

/* What follows the greeting waits, in case this is some other service. */
static bool may_send(const struct connection *self)
{
	const size_t data_limit =
		connection_is_distant(self) ? DISTANT_FLIGHT_DATA_LIMIT : FLIGHT_DATA_LIMIT;

	return inbox_count(self->inbox) < (self->greeted ? FLIGHT_REQUEST_LIMIT : 1) &&
	       inbox_lacking(self->inbox) < data_limit;
}

static void encode_requests(struct connection *self)
{
	uint8_t bytes[VIEWER_REQUEST_SIZE];
	guint sent = 0;

	if (!inbox_count(self->inbox)) {
		self->last_heard = ev_now(self->loop);
		self->was_idle = true;
	}
	while (sent < self->requests->len && may_send(self)) {
		const struct viewer_request *request =
			&g_array_index(self->requests, struct viewer_request, sent++);

		inbox_expect(self->inbox, request);
		g_byte_array_append(self->output, bytes, (guint) viewer_encode(request, bytes));
	}
	g_array_remove_range(self->requests, 0, sent);
}

static void set_low_water(struct connection *self, int bytes)
{
	if (bytes != self->low_water)
		setsockopt(self->io.fd, SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof(bytes));
	self->low_water = bytes;
}

/* The timer is needed because a reply may be shorter than expected, or held back by Nagle. */
static void await_replies(struct connection *self)
{
	const size_t owed = inbox_count(self->inbox);

	if (!owed || ev_is_active(&self->gathering))
		return;
	if (owed < GATHER_COUNT || self->quiet) {
		set_low_water(self, 1);
		return;
	}
	set_low_water(self, (int) MIN(inbox_lacking(self->inbox), FLIGHT_DATA_LIMIT));
	ev_now_update(self->loop);
	ev_timer_set(&self->gathering, MIN((double) owed * GATHER_TIME_EACH, GATHER_TIME_LIMIT), 0);
	ev_timer_start(self->loop, &self->gathering);
}

void connection_flush(struct connection *self)
{
	if (self->state != CONNECTED)
		return;
	encode_requests(self);
	if (self->output->len) {
		const ssize_t size =
			send(self->io.fd, self->output->data, self->output->len, MSG_NOSIGNAL);

		/* A broken connection is reported when it is read. */
		if (size >= 0 || errno != EAGAIN)
			g_byte_array_remove_range(self->output, 0,
						  size < 0 ? self->output->len : (guint) size);
	}
	if (!self->output->len != !(self->io.events & EV_WRITE))
		watch(self, self->io.fd, self->output->len ? EV_READ | EV_WRITE : EV_READ);
	await_replies(self);
}

/* Hands over every whole reply. False if the input makes no sense. */
static bool take_replies(struct connection *self)
{
	struct viewer_request request;
	struct viewer_reply reply;
	enum inbox_status status;

	while ((status = inbox_take(self->inbox, &request, &reply)) == INBOX_REPLY) {
		if (request.command == VIEWER_CONNECT)
			self->greeted = true;
		else
			self->sink.replied(self->sink.context, &request, &reply);
	}
	return status == INBOX_WAITING;
}

static void note_arrival(struct connection *self)
{
	const ev_tstamp waited = ev_now(self->loop) - self->last_heard;

	if (self->was_idle && (!self->greeted || waited < self->round_trip))
		self->round_trip = waited;
	self->was_idle = self->quiet = false;
	self->last_heard = ev_now(self->loop);
}

/* Reads and hands over what the socket has, within a limit. False if it has failed. */
static bool drain(struct connection *self)
{
	for (size_t total = 0; total < FLIGHT_DATA_LIMIT;) {
		bool filled;
		const ssize_t size = inbox_read(self->inbox, self->io.fd, &filled);

		if (size < 0 && (errno == EAGAIN || errno == EINTR))
			break;
		if (size <= 0) {
			fail(self, "hung up", size ? g_strerror(errno) : NULL,
			     remedy_for_bad_answer(self));
			return false;
		}
		total += (size_t) size;
		note_arrival(self);
		if (!take_replies(self)) {
			fail(self, "does not answer as a relay does", NULL,
			     remedy_for_bad_answer(self));
			return false;
		}
		if (!filled || !inbox_count(self->inbox))
			break;
	}
	return true;
}

static void receive(struct connection *self)
{
	ev_timer_stop(self->loop, &self->gathering);
	self->quiet = true;
	if (!drain(self))
		return;
	/*
	 * The relay holds its next small replies until this one is acknowledged (Nagle). On the
	 * same machine, they are then here at once.
	 */
	if (inbox_count(self->inbox) && !self->quiet) {
		set_tcp_option(self, TCP_QUICKACK);
		if (!drain(self))
			return;
	}
	if (self->sink.settled && !self->quiet)
		self->sink.settled(self->sink.context);
	else
		connection_flush(self);
}

static void on_io(struct ev_loop *loop, ev_io *io, int events)
{
	struct connection *self = io->data;

	(void) loop;
	if (self->state == CONNECTING)
		finish_connecting(self);
	else if (events & EV_READ)
		receive(self);
	else
		connection_flush(self);
}

static void on_gathered(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void) loop, (void) events;
	receive(timer->data);
}

static void on_attempt(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct connection *self = timer->data;

	(void) events;
	self->last_heard = ev_now(loop);
	connect_next(self);
}

static void on_patience(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct connection *self = timer->data;
	const bool is_owed = self->requests->len || inbox_count(self->inbox);
	const ev_tstamp waited = is_owed ? ev_now(loop) - self->last_heard : 0;
	char text[48];

	(void) events;
	if (waited < self->patience_s) {
		ev_timer_set(timer, MIN(self->patience_s - waited, self->patience_s), 0);
		ev_timer_start(loop, timer);
	} else if (self->overdue_since != self->last_heard) {
		self->overdue_since = self->last_heard;
		ev_now_update(loop);
		ev_timer_set(timer, LAST_CHANCE, 0);
		ev_timer_start(loop, timer);
	} else {
		g_snprintf(text, sizeof(text), "has not answered for %g s", self->patience_s);
		fail(self, text, NULL,
		     self->state == RESOLVING ? "check the name service"
		     : self->greeted	      ? "check whether it is frozen or cut off"
					      : "check that it is not frozen or cut off, and that "
						"this is its live port");
	}
}

struct connection *connection_open(struct ev_loop *loop, const struct relay_address *relay,
				   double patience, const struct connection_sink *sink)
{
	struct connection *self = g_new0(struct connection, 1);

	self->loop = loop;
	self->sink = *sink;
	self->relay = *relay;
	self->patience_s = patience;
	self->low_water = 1;
	self->last_heard = ev_now(loop);
	self->requests = g_array_new(FALSE, FALSE, sizeof(struct viewer_request));
	self->output = g_byte_array_new();
	self->inbox = inbox_new();
	connection_send(self, &(struct viewer_request){ .command = VIEWER_CONNECT });
	ev_init(&self->io, on_io);
	self->io.fd = -1;
	ev_timer_init(&self->patience, on_patience, patience, 0);
	ev_timer_init(&self->attempt, on_attempt, 0, ADDRESS_PATIENCE);
	ev_init(&self->gathering, on_gathered);
	self->io.data = self->gathering.data = self->attempt.data = self->patience.data = self;
	/* If this process was held up, the replies that came meanwhile go first. */
	ev_set_priority(&self->attempt, EV_MINPRI + 1);
	ev_set_priority(&self->patience, EV_MINPRI);
	ev_timer_start(loop, &self->patience);
	start_resolving(self);
	return self;
}

void connection_close(struct connection *self)
{
	if (!self)
		return;
	watch(self, -1, 0);
	ev_timer_stop(self->loop, &self->patience);
	worker_close(self->resolver);
	g_clear_pointer(&self->addresses, freeaddrinfo);
	g_array_unref(self->requests);
	g_byte_array_unref(self->output);
	inbox_free(self->inbox);
	g_free(self);
}

void connection_send(struct connection *self, const struct viewer_request *request)
{
	g_array_append_vals(self->requests, request, 1);
}

bool connection_is_distant(const struct connection *self)
{
	return connection_round_trip(self) >= DISTANT_ROUND_TRIP;
}

double connection_round_trip(const struct connection *self)
{
	return self ? self->round_trip : 0;
}
