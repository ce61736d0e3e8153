#include "live/relay/source.h"

#include "live/relay/viewer/connection.h"
#include "live/relay/viewing.h"
#include "live/system/clock.h"

/* A frozen relay that thaws within this many seconds has cost nothing. */
#define PATIENCE 30.0
/* What holds the source up is judged over about this long. */
#define BALANCE_SPAN NS_PER_S

struct relay_source {
	struct source source;
	struct ev_loop *loop;
	struct relay_address relay;
	struct connection *connection; /* NULL once it has ended */
	struct viewing *viewing;
	ev_timer wake;
	bool was_attached;
	int64_t replies_at; /* when the replies being taken arrived, or 0 */
	int64_t turn_ended_at;
	int64_t balance; /* ns: the time that it has waited for the relay, less the rest */
};

static void resume(struct source *source);

static void end(struct relay_source *self, enum source_end how, const struct failure *failure)
{
	const struct failure copy = *failure;

	ev_timer_stop(self->loop, &self->wake);
	g_clear_pointer(&self->connection, connection_close);
	self->source.unsupported = self->viewing->metadata_status == METADATA_UNSUPPORTED;
	self->source.resumable = self->was_attached && (!self->viewing->over || how == SOURCE_BUSY);
	self->viewing->sink.ended(self->viewing->sink.context, how,
				  how == SOURCE_FINISHED ? NULL : &copy);
}

static double distance_of(const struct connection *connection)
{
	return connection_is_distant(connection) ? connection_round_trip(connection) : 0;
}

/* Between turns it waits for the relay, unless it had more to do and the loop was busy. */
static void weigh_turn(struct relay_source *self, bool waited, int64_t start, int64_t end)
{
	const int64_t before = start - self->turn_ended_at;

	self->balance = CLAMP(self->balance + (waited ? before : -before) - (end - start),
			      -BALANCE_SPAN, BALANCE_SPAN);
	self->turn_ended_at = end;
}

static void take_turn(void *context)
{
	struct relay_source *self = context;
	const int64_t start = clock_monotonic_ns();
	const bool waited = !self->viewing->merging;
	int64_t now = start, wake;

	self->replies_at = 0;
	viewing_set_distance(self->viewing, (int64_t) (distance_of(self->connection) * NS_PER_S));
	while ((wake = viewing_step(self->viewing, now)) == now) {
		now = clock_monotonic_ns();
		if (now - start > SOURCE_TURN_US * 1000)
			break;
	}
	weigh_turn(self, waited, start, now);
	self->was_attached |= self->viewing->attached;
	if (self->viewing->over) {
		end(self, self->viewing->end, &self->viewing->failure);
		return;
	}
	if (viewing_wants_connection(self->viewing)) {
		resume(&self->source);
		return;
	}
	connection_flush(self->connection);
	ev_timer_stop(self->loop, &self->wake);
	if (wake == INT64_MAX)
		return;
	/* libev counts from the start of its iteration, and a timer that is early would spin. */
	ev_now_update(self->loop);
	ev_timer_set(&self->wake, (double) (wake - now) / (double) NS_PER_S, 0);
	ev_timer_start(self->loop, &self->wake);
}

static void on_wake(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void) loop, (void) events;
	take_turn(timer->data);
}

static void on_replied(void *context, const struct viewer_request *request,
		       const struct viewer_reply *reply)
{
	struct relay_source *self = context;

	if (!self->replies_at)
		self->replies_at = clock_monotonic_ns();
	viewing_take_reply(self->viewing, request, reply, self->replies_at);
}

static void on_failed(void *context, const struct failure *failure)
{
	end(context, SOURCE_BROKEN, failure);
}

static void send_request(void *context, const struct viewer_request *request)
{
	const struct relay_source *self = context;

	connection_send(self->connection, request);
}

static void connect_to_relay(struct relay_source *self)
{
	const struct connection_sink replies = { on_replied, take_turn, on_failed, self };

	ev_timer_stop(self->loop, &self->wake);
	connection_close(self->connection);
	self->connection = connection_open(self->loop, &self->relay, PATIENCE, &replies);
	self->replies_at = 0;
}

static void resume(struct source *source)
{
	struct relay_source *self = (struct relay_source *) source;

	connect_to_relay(self);
	viewing_resume(self->viewing, clock_monotonic_ns());
}

static void pause_source(struct source *source, bool paused)
{
	struct relay_source *self = (struct relay_source *) source;

	if (self->viewing->paused && !paused && self->connection)
		ev_feed_event(self->loop, &self->wake, EV_TIMER);
	self->viewing->paused = paused;
}

bool relay_source_add_domain(struct source *source, const struct relay_session *domain)
{
	const struct relay_source *self = (const struct relay_source *) source;

	if (!self->connection || !viewing_attach(self->viewing, domain, true))
		return false;
	connection_flush(self->connection);
	return true;
}

bool relay_source_has_past(const struct source *source, struct rewind *rewind)
{
	const struct viewing *viewing = ((const struct relay_source *) source)->viewing;

	if (viewing->has_past)
		*rewind = viewing->rewind;
	return viewing->has_past;
}

static double round_trip_of(const struct source *source)
{
	const struct relay_source *self = (const struct relay_source *) source;

	return self->balance > 0 ? distance_of(self->connection) : 0;
}

static void close_source(struct source *source)
{
	struct relay_source *self = (struct relay_source *) source;

	ev_timer_stop(self->loop, &self->wake);
	connection_close(self->connection);
	viewing_free(self->viewing);
	g_free(self);
}

struct source *relay_source_open(struct ev_loop *loop, const struct relay_address *relay,
				 const struct relay_session *domains, size_t domain_count,
				 const struct call_events *calls, const struct rewind *rewind,
				 const struct boot_id *boot, const struct source_sink *sink)
{
	static const struct source_operations operations = { .pause = pause_source,
							     .round_trip = round_trip_of,
							     .close = close_source,
							     .resume = resume };
	struct relay_source *self = g_new0(struct relay_source, 1);
	g_autofree char *title = url_format(relay, domain_count ? domains->host : NULL,
					    domain_count ? domains->name : NULL);

	self->source = (struct source){ .operations = &operations, .name = "native" };
	self->loop = loop;
	self->relay = *relay;
	ev_init(&self->wake, on_wake);
	self->wake.data = self;
	connect_to_relay(self);
	self->viewing = viewing_new(title, calls, sink, send_request, self);
	self->viewing->boot = *boot;
	self->viewing->rewind = *rewind;
	for (size_t i = 0; i < domain_count; i++)
		viewing_attach(self->viewing, &domains[i], rewind->start == START_OLDEST);
	return &self->source;
}
