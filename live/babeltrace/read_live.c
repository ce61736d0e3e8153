/*
 * Reads a live session through src.ctf.lttng-live.
 *
 * Left to end by itself, that source drops whatever a lagging viewer has not read. Told to go on,
 * it never ends, and moves on to the next session of the same name. So it is told to go on, and
 * the relay's list says when the session is over, and also when the viewer is attached.
 *
 * Version 2.0.4 overruns a buffer when metadata gains a sequence or a variant while a stream is
 * open. Nothing here can prevent that. If it crashes, the next child starts with all the metadata.
 */
#include "live/babeltrace/graph.h"
#include "live/babeltrace/read.h"
#include "live/babeltrace/translator.h"
#include "live/babeltrace/version.h"
#include "live/relay/listing.h"

#include <string.h>

/* The relay cannot wake a viewer. It is polled this often for each live timer, within bounds. */
#define POLLS_PER_TIMER 4
#define SHORTEST_POLL_US 2000
#define LONGEST_POLL_US 250000
/* How long events may gather while more keep coming. */
#define FLUSH_US 20000
/* After this much silence, ask whether the session was closed without its streams ending. */
#define SILENCE_US 2000000

struct viewer {
	const struct read_request *request;
	struct outbox *outbox;
	struct translator *translator;

	struct ev_loop *loop;	 /* runs only while an answer is awaited */
	struct listing *listing; /* NULL while messages are flowing */

	bool polled;   /* the source has been run, so it has tried to attach */
	bool attached; /* and the parent has been told */
	bool began;    /* it has given a message */
	bool closed;   /* the relay lists the session no more */
	unsigned idle_polls;
	int64_t heard_at, flushed_at; /* monotonic, in µs */
};

static _Noreturn void fail(const struct viewer *viewer)
{
	const struct graph_error error = graph_take_error();
	struct outbox *outbox = viewer->outbox;

	if (strstr(error.stack, "already a viewer"))
		outbox_fail(outbox, SOURCE_BUSY,
			    "it already has a viewer, and a relay allows only one; stop the other");
	/* It was closed just before the attach. */
	if (!viewer->attached && g_str_has_suffix(error.cause, "is unknown"))
		outbox_finish(outbox);
	if (strstr(error.stack, "Not a live session"))
		outbox_fail(outbox, SOURCE_REFUSED,
			    "it is not a live session; create it with 'lttng create --live'");
	if (strstr(error.stack, "closed connection") || strstr(error.stack, "Connection failed") ||
	    strstr(error.stack, "from Relay") || strstr(error.stack, "to Relay"))
		outbox_fail(
			outbox, SOURCE_BROKEN,
			"the connection to the relay was lost; check that lttng-relayd is running");
	if (strstr(error.stack, "timestamp is less than"))
		outbox_fail(
			outbox, SOURCE_BROKEN,
			"its time went backwards, which libbabeltrace2 cannot follow; the native "
			"reader can (--reader native)");
	outbox_fail(outbox, SOURCE_BROKEN, "libbabeltrace2 says \"%s\"; %s", error.cause,
		    "unless the relay's log tells otherwise, " DAMAGE_REMEDY);
}

static void note_attached(struct viewer *viewer)
{
	if (!viewer->attached)
		outbox_notify(viewer->outbox, FRAME_ATTACHED, NULL, 0);
	viewer->attached = true;
}

static void consult_relay(struct viewer *viewer)
{
	const struct relay_session *wanted = &viewer->request->session;
	g_autofree struct relay_session *sessions = NULL;
	size_t count, domains = 0, viewed = 0;
	struct failure failure;

	outbox_flush(viewer->outbox);
	ev_now_update(viewer->loop);
	if (!viewer->listing)
		viewer->listing = listing_open(viewer->loop, &viewer->request->relay,
					       SHORTEST_POLL_US / 2e6, NULL);
	if (!listing_await(viewer->listing, &sessions, &count, &failure))
		outbox_fail(viewer->outbox, SOURCE_BROKEN, "%s", failure.message);
	for (const struct relay_session *session = sessions; count--; session++) {
		if (session->id <= wanted->id && !strcmp(session->host, wanted->host) &&
		    !strcmp(session->name, wanted->name)) {
			domains++;
			viewed += session->viewers > 0;
		}
	}
	viewer->closed = !domains;
	if (viewer->closed)
		viewer->idle_polls = 0;
	/* Had the viewer been another, the poll would have failed. */
	if (viewer->polled && domains && viewed == domains)
		note_attached(viewer);
	viewer->heard_at = g_get_monotonic_time();
}

static void take_messages(struct viewer *viewer, bt_message_array_const messages, uint64_t count)
{
	note_attached(viewer);
	listing_close(g_steal_pointer(&viewer->listing));
	for (uint64_t i = 0; i < count; i++)
		translator_take(viewer->translator, messages[i],
				translator_time(viewer->translator, messages[i]));
	viewer->began = true;
	viewer->heard_at = g_get_monotonic_time();
	if (viewer->idle_polls)
		viewer->flushed_at = viewer->heard_at;
	viewer->idle_polls = 0;
	if (viewer->heard_at - viewer->flushed_at >= FLUSH_US) {
		outbox_flush(viewer->outbox);
		viewer->flushed_at = viewer->heard_at;
	}
}

static void rest(struct viewer *viewer)
{
	const uint32_t period = viewer->request->session.live_timer_us / POLLS_PER_TIMER;

	if (viewer->attached && viewer->idle_polls++ % POLLS_PER_TIMER == 0) {
		outbox_notify(viewer->outbox, FRAME_CAUGHT_UP, NULL, 0);
		if (viewer->began && !translator_open_streams(viewer->translator))
			outbox_notify(viewer->outbox, FRAME_VACANT, NULL, 0);
	}
	g_usleep(CLAMP(period, SHORTEST_POLL_US, LONGEST_POLL_US));
}

/* False if the source had nothing for now. */
static bool poll_source(struct viewer *viewer, bt_message_iterator *iterator)
{
	bt_message_array_const messages;
	uint64_t count;
	const bt_message_iterator_next_status status =
		bt_message_iterator_next(iterator, &messages, &count);

	if (status < 0)
		fail(viewer);
	viewer->polled = true;
	if (status == BT_MESSAGE_ITERATOR_NEXT_STATUS_OK)
		take_messages(viewer, messages, count);
	return status == BT_MESSAGE_ITERATOR_NEXT_STATUS_OK;
}

static void follow(void *context, bt_message_iterator *const *iterators, size_t count)
{
	struct viewer *viewer = context;

	g_assert(count == 1);
	for (;;) {
		const bool streamless = !translator_open_streams(viewer->translator);

		if (viewer->polled && !viewer->closed &&
		    (streamless || g_get_monotonic_time() - viewer->heard_at > SILENCE_US))
			consult_relay(viewer);
		if (viewer->closed && viewer->began && streamless)
			return;
		if (poll_source(viewer, *iterators))
			continue;
		/*
		 * A closed session gets no more data, so nothing for now is soon nothing for good.
		 * Version 2.1 can say so in vain, though, so each open stream is allowed one try.
		 */
		if (!viewer->closed)
			rest(viewer);
		else if (viewer->idle_polls++ >= translator_open_streams(viewer->translator))
			return;
	}
}

/* A relay hides CTF 2 from a library with an older protocol, which would wait for ever. */
static bool library_sees(const struct graph *graph, const char *url,
			 const struct relay_session *wanted)
{
	bt_value *parameters = bt_value_map_create();

	bt_value_map_insert_string_entry(parameters, "url", url);

	const bt_value *sessions = graph_query(graph, "sessions", parameters);

	for (uint64_t i = 0; sessions && i < bt_value_array_get_length(sessions); i++) {
		const bt_value *name = bt_value_map_borrow_entry_value_const(
			bt_value_array_borrow_element_by_index_const(sessions, i), "session-name");

		if (name && !strcmp(bt_value_string_get(name), wanted->name))
			return true;
	}
	return false;
}

void read_live(const struct read_request *request, const char *url, struct outbox *outbox)
{
	struct graph *graph = graph_new("lttng-live", outbox);
	bt_value *parameters = graph_parameters_new();
	struct viewer viewer = {
		.request = request,
		.outbox = outbox,
		.translator = translator_new(request, outbox),
		.loop = ev_loop_new(EVFLAG_AUTO),
	};

	if (strchr(request->relay.name, ':'))
		outbox_fail(outbox, SOURCE_REFUSED,
			    "libbabeltrace2 has no IPv6; use an IPv4 address, or --reader native");

	const bool readable = !request->session.is_ctf_2 ||
			      (MIP_VERSION && library_sees(graph, url, &request->session));

	consult_relay(&viewer);
	if (viewer.closed)
		return;
	if (!readable)
		outbox_fail(outbox, SOURCE_REFUSED,
			    "it is in CTF 2, which this libbabeltrace2 cannot follow live; "
			    "use the native reader, or a later Babeltrace");
	graph_parameters_add_input(parameters, url);
	bt_value_map_insert_string_entry(parameters, "session-not-found-action", "continue");
	if (!graph_add_source(graph, parameters) || !graph_run(graph, follow, &viewer))
		fail(&viewer);
}
