#include "live/relay/listing.h"

#include "live/relay/viewer/connection.h"

#include <glib.h>

#define PATIENCE 5.0
#define FIRST_BACK_OFF 0.1
#define LONGEST_BACK_OFF 2.0

struct listing {
	struct ev_loop *loop;
	struct relay_address relay;
	struct listing_sink sink;
	struct connection *connection; /* NULL between attempts */
	ev_timer next;
	double period, back_off;
};

static void ask_after(struct listing *listing, double delay)
{
	ev_timer_stop(listing->loop, &listing->next);
	ev_timer_set(&listing->next, delay, 0);
	ev_timer_start(listing->loop, &listing->next);
}

static void on_replied(void *context, const struct viewer_request *request,
		       const struct viewer_reply *reply)
{
	struct listing *listing = context;
	g_autofree struct relay_session *sessions = g_new0(struct relay_session, reply->count + 1);

	(void) request;
	viewer_sessions(reply, sessions);
	for (size_t i = 0; i < reply->count; i++)
		sessions[i].round_trip = connection_round_trip(listing->connection);
	listing->back_off = FIRST_BACK_OFF;
	ask_after(listing, listing->period);
	listing->sink.listed(listing->sink.context, sessions, reply->count);
}

static void on_failed(void *context, const struct failure *failure)
{
	struct listing *listing = context;

	g_clear_pointer(&listing->connection, connection_close);
	ask_after(listing, listing->back_off);
	listing->back_off = MIN(2 * listing->back_off, LONGEST_BACK_OFF);
	listing->sink.failed(listing->sink.context, failure);
}

static void ask(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct listing *listing = timer->data;
	const struct connection_sink sink = { on_replied, NULL, on_failed, listing };

	(void) events;
	if (!listing->connection)
		listing->connection = connection_open(loop, &listing->relay, PATIENCE, &sink);
	connection_send(listing->connection, &(struct viewer_request){ .command = VIEWER_LIST });
	connection_flush(listing->connection);
}

struct listing *listing_open(struct ev_loop *loop, const struct relay_address *relay, double period,
			     const struct listing_sink *sink)
{
	struct listing *listing = g_new(struct listing, 1);

	*listing = (struct listing){
		.loop = loop,
		.relay = *relay,
		.sink = sink ? *sink : (struct listing_sink){ 0 },
		.period = period,
		.back_off = FIRST_BACK_OFF,
	};
	ev_init(&listing->next, ask);
	listing->next.data = listing;
	ask_after(listing, 0);
	return listing;
}

void listing_close(struct listing *listing)
{
	if (!listing)
		return;
	ev_timer_stop(listing->loop, &listing->next);
	connection_close(listing->connection);
	g_free(listing);
}

struct fetch {
	struct ev_loop *loop;
	struct relay_session *sessions;
	size_t count;
	bool listed;
	struct failure *failure;
};

static void fetch_listed(void *context, const struct relay_session *sessions, size_t count)
{
	struct fetch *fetch = context;

	fetch->sessions = g_memdup2(sessions, count * sizeof(*sessions));
	fetch->count = count;
	fetch->listed = true;
	ev_break(fetch->loop, EVBREAK_ALL);
}

static void fetch_failed(void *context, const struct failure *failure)
{
	const struct fetch *fetch = context;

	*fetch->failure = *failure;
	ev_break(fetch->loop, EVBREAK_ALL);
}

bool listing_await(struct listing *listing, struct relay_session **sessions, size_t *count,
		   struct failure *failure)
{
	struct fetch fetch = { .loop = listing->loop, .failure = failure };

	listing->sink = (struct listing_sink){ fetch_listed, fetch_failed, &fetch };
	ev_run(listing->loop, 0);
	listing->sink.context = NULL;
	*sessions = fetch.sessions;
	*count = fetch.count;
	return fetch.listed;
}

bool listing_fetch(const struct relay_address *relay, struct relay_session **sessions,
		   size_t *count, struct failure *failure)
{
	struct ev_loop *loop = ev_loop_new(EVFLAG_AUTO);

	if (!loop)
		return failure_set(failure, "cannot make an event loop; raise 'ulimit -n'");

	struct listing *listing = listing_open(loop, relay, PATIENCE, NULL);
	const bool listed = listing_await(listing, sessions, count, failure);

	listing_close(listing);
	ev_loop_destroy(loop);
	return listed;
}
