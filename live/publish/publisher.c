#include "live/publish/publisher.h"

#include "live/ctf/identity.h"
#include "live/publish/retention.h"
#include "live/publish/uplink.h"
#include "live/system/clock.h"
#include "live/system/worker.h"

#include <sys/eventfd.h>
#include <unistd.h>

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)

#define DEFAULT_LIVE_TIMER_US 100000
#define METADATA_ALLOWANCE (64 * KIB)
#define LARGEST_PACKET (64 * KIB)
#define SMALLEST_FILE (16 * KIB)
/* The buffer holds about two seconds of CPUs that switch 10,000 times a second. */
#define MEMORY_PER_CPU (2 * MIB)
#define LEAST_MEMORY (8 * MIB)
#define MOST_MEMORY (64 * MIB)

#define CLOSE_LIMIT_NS (600 * NS_PER_MS)
/* In seconds. The first is over one, so that no two sessions get the same folder. */
#define FIRST_RETRY 1.1
#define LAST_RETRY 4.0
/* A count of dropped events is logged once none has been for this long. */
#define CALM_NS NS_PER_S
/* Cutting a little early keeps in step with an owner that writes once in each live timer. */
#define CUT_SPACING 0.9

/* What the worker's thread uses. It goes with each job, which may outlast the publisher. */
struct route {
	struct uplink_options options;
	struct schema schema;
	int stop_fd;
	struct uplink *uplink; /* NULL while there is no session */
};

struct errand {
	struct job job;
	struct publisher *publisher;
	struct route *route;
	struct shipment *shipment; /* if it is to send */
	bool failed;
	struct failure failure;
};

struct publisher {
	struct ev_loop *loop;
	struct publisher_options options;
	struct publisher_sink sink;
	struct route *route;
	struct spool *spool;   /* NULL if the options cannot be met, as `obstacle` says */
	struct worker *worker; /* it has one errand at most */
	struct failure obstacle;
	uint64_t id; /* of the session, if `connected` */
	bool connected, closing;

	ev_timer cut, retry;
	ev_tstamp cut_at, backoff;
	uint64_t dropped, told; /* events, and how many of them the log has counted */
	int64_t dropped_at;
};

static void route_clear(void *pointer)
{
	const struct route *route = pointer;

	uplink_drop(route->uplink);
	if (route->stop_fd >= 0)
		close(route->stop_fd);
}

static void release_errand(struct job *job)
{
	struct errand *errand = (struct errand *) job;

	shipment_free(errand->shipment);
	g_atomic_rc_box_release_full(errand->route, route_clear);
	g_free(errand);
}

static void run_open(struct job *job)
{
	struct errand *errand = (struct errand *) job;
	struct route *route = errand->route;

	route->uplink =
		uplink_open(&route->options, &route->schema, route->stop_fd, &errand->failure);
	errand->failed = !route->uplink;
}

static void run_send(struct job *job)
{
	struct errand *errand = (struct errand *) job;

	errand->failed = !uplink_send(errand->route->uplink, errand->shipment, &errand->failure);
	if (errand->failed)
		g_clear_pointer(&errand->route->uplink, uplink_drop);
}

static void run_close(struct job *job)
{
	g_clear_pointer(&((struct errand *) job)->route->uplink, uplink_close);
}

static void fail(struct publisher *publisher, const struct failure *failure)
{
	publisher->connected = false;
	if (publisher->closing)
		return;
	ev_timer_set(&publisher->retry, publisher->backoff, 0);
	ev_timer_start(publisher->loop, &publisher->retry);
	publisher->backoff = MIN(2 * publisher->backoff, LAST_RETRY);
	publisher->sink.failed(publisher->sink.context, failure);
}

/* Says when dropping begins, and how much it came to once the relay keeps up again. */
static void tell_of_drops(struct publisher *publisher)
{
	const struct relay_address *relay = &publisher->options.control;
	const uint64_t dropped = spool_dropped(publisher->spool);
	const int64_t now = clock_monotonic_ns();
	const bool begins = dropped > publisher->told && publisher->dropped == publisher->told;
	struct failure line;

	if (dropped > publisher->dropped)
		publisher->dropped_at = now;
	publisher->dropped = dropped;
	if (begins && !publisher->closing) {
		failure_set(&line,
			    "the relay at %s port %u is slow or absent, so events are being "
			    "dropped; check that it runs, and its network and disk",
			    relay->name, relay->port);
	} else if (dropped > publisher->told &&
		   (publisher->closing ||
		    (publisher->connected && !worker_backlog(publisher->worker) &&
		     now - publisher->dropped_at > CALM_NS))) {
		failure_set(&line,
			    "%" G_GUINT64_FORMAT " events did not reach the relay at %s port %u",
			    dropped - publisher->told, relay->name, relay->port);
		publisher->told = dropped;
	} else {
		return;
	}
	publisher->sink.noted(publisher->sink.context, true, line.message);
}

static void on_done(struct job *job);

static void submit(struct publisher *publisher, void (*run)(struct job *job),
		   struct shipment *shipment)
{
	struct errand *errand = g_new(struct errand, 1);

	*errand = (struct errand){ .job = { run, on_done, release_errand },
				   .publisher = publisher,
				   .route = g_atomic_rc_box_acquire(publisher->route),
				   .shipment = shipment };
	worker_submit(publisher->worker, &errand->job);
}

static void send_next(struct publisher *publisher)
{
	if (!publisher->connected || worker_backlog(publisher->worker))
		return;

	struct shipment *shipment = spool_take(publisher->spool);

	if (shipment)
		submit(publisher, run_send, shipment);
}

static void on_done(struct job *job)
{
	struct errand *errand = (struct errand *) job;
	struct publisher *publisher = errand->publisher;
	const struct publisher_sink *sink = &publisher->sink;

	if (errand->failed) {
		if (errand->shipment)
			spool_write_off(publisher->spool, g_steal_pointer(&errand->shipment));
		fail(publisher, &errand->failure);
	} else if (job->run == run_open) {
		publisher->connected = true;
		publisher->id = uplink_id(publisher->route->uplink);
		if (!publisher->closing)
			sink->ready(sink->context, publisher->route->options.session.host);
	} else if (errand->shipment) {
		publisher->backoff = FIRST_RETRY;
		if (errand->shipment->follows_drop && sink->forgot && !publisher->closing)
			sink->forgot(sink->context);
	}
	if (!publisher->closing)
		tell_of_drops(publisher);
	send_next(publisher);
}

static void on_retry(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct publisher *publisher = timer->data;
	struct uplink_options *options = &publisher->route->options;
	const int64_t created = publisher->options.created;

	(void) events;
	if (publisher->spool && !publisher->worker)
		publisher->worker = worker_open(loop, "publisher", &publisher->obstacle);
	if (!publisher->worker) {
		fail(publisher, &publisher->obstacle);
		return;
	}
	options->session.created = created ? created : clock_wall_ns() / NS_PER_S;
	g_strlcpy(options->folder, publisher->options.cpu_count ? "kernel" : HOST_STREAM,
		  sizeof(options->folder));
	/* In a folder that stays the same, a new trace must not overwrite part of an old one. */
	if (created && publisher->options.earlier++)
		g_snprintf(strchr(options->folder, '\0'), 12, "-%u", publisher->options.earlier);
	submit(publisher, run_open, NULL);
}

static void on_cut(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct publisher *publisher = timer->data;

	(void) events;
	publisher->cut_at = ev_now(loop);
	spool_cut(publisher->spool);
	tell_of_drops(publisher);
	send_next(publisher);
}

void publisher_hold(struct publisher *publisher, const struct event_batch *batch)
{
	if (publisher->spool)
		spool_write(publisher->spool, batch);
}

void publisher_write(struct publisher *publisher, const struct event_batch *batch)
{
	if (!publisher->spool)
		return;
	spool_write(publisher->spool, batch);
	send_next(publisher);
	if (ev_is_active(&publisher->cut) || ev_is_pending(&publisher->cut))
		return;

	const ev_tstamp spacing = CUT_SPACING * publisher->options.live_timer_us / 1e6;
	const ev_tstamp wait = publisher->cut_at + spacing - ev_now(publisher->loop);

	ev_timer_set(&publisher->cut, CLAMP(wait, 0, spacing), 0);
	ev_timer_start(publisher->loop, &publisher->cut);
}

/* Each stream is a ring of files, beside which the relay keeps their indexes. */
static void plan_sizes(struct publisher *publisher)
{
	const struct publisher_options *options = &publisher->options;
	const uint64_t files = (options->cpu_count + UINT64_C(1)) * RING_FILE_COUNT;
	const uint64_t least = files * (SMALLEST_FILE / 7 + 1) * 8 + METADATA_ALLOWANCE;
	const uint64_t usual =
		options->is_private ? retention_in_memory(options->cpu_count) : RETENTION_ON_DISK;
	const uint64_t limit = options->disk_limit ? options->disk_limit : MAX(usual, least);
	const uint64_t file_size = (limit - MIN(limit, METADATA_ALLOWANCE)) / files / 8 * 7;

	if (limit < least) {
		failure_set(&publisher->obstacle,
			    "the relay's disk limit is too small for %u CPUs; raise it to "
			    "%" G_GUINT64_FORMAT "MiB or more",
			    options->cpu_count, (least + MIB - 1) / MIB);
		return;
	}
	publisher->route->options.file_size = file_size;
	publisher->spool = spool_new(&(struct spool_options){
		.schema = &publisher->route->schema,
		.clock_offset = options->clock_offset,
		.cpu_count = options->cpu_count,
		.packet_limit = (size_t) MIN(LARGEST_PACKET, file_size / 2),
		.memory_limit = (size_t) CLAMP(options->cpu_count * MEMORY_PER_CPU, LEAST_MEMORY,
					       MOST_MEMORY),
	});
}

static struct route *route_new(const struct publisher_options *options)
{
	struct route *route = g_atomic_rc_box_new0(struct route);
	struct feed_session *session = &route->options.session;

	route->options = (struct uplink_options){
		.control = options->control,
		.data_port = options->data_port,
		.session.live_timer_us = options->live_timer_us,
		.boot = boot_is_known(&options->boot) ? options->boot : identity_of_this_boot(),
		.clock_offset = options->clock_offset,
	};
	g_strlcpy(session->name, options->session, sizeof(session->name));
	g_strlcpy(session->host, options->host, sizeof(session->host));
	if (!session->host[0])
		gethostname(session->host, sizeof(session->host) - 1);
	schema_init(&route->schema, options->event_kinds, options->cpu_count > 0);
	route->stop_fd = eventfd(0, EFD_CLOEXEC);
	return route;
}

struct publisher *publisher_open(struct ev_loop *loop, const struct publisher_options *options,
				 const struct publisher_sink *sink)
{
	struct publisher *publisher = g_new(struct publisher, 1);

	*publisher = (struct publisher){
		.loop = loop, .options = *options, .sink = *sink, .backoff = FIRST_RETRY
	};
	if (!options->live_timer_us)
		publisher->options.live_timer_us = DEFAULT_LIVE_TIMER_US;
	/* Babeltrace takes no negative offset, as a machine whose date is not set would have. */
	publisher->options.clock_offset = MAX(options->clock_offset, 0);
	publisher->route = route_new(&publisher->options);
	plan_sizes(publisher);
	ev_timer_init(&publisher->cut, on_cut, 0, 0);
	ev_timer_init(&publisher->retry, on_retry, 0, 0);
	publisher->cut.data = publisher->retry.data = publisher;
	ev_timer_start(loop, &publisher->retry);
	return publisher;
}

bool publisher_needs_operator(const struct publisher *publisher)
{
	return !publisher->spool;
}

unsigned publisher_traces(const struct publisher *publisher)
{
	return publisher->options.earlier;
}

uint64_t publisher_dropped(const struct publisher *publisher)
{
	return publisher->spool ? spool_dropped(publisher->spool) : 0;
}

bool publisher_is_listed_as(const struct publisher *publisher, uint64_t id)
{
	return publisher && publisher->connected && publisher->id == id;
}

void publisher_drop(struct publisher *publisher)
{
	if (!publisher)
		return;
	ev_timer_stop(publisher->loop, &publisher->cut);
	ev_timer_stop(publisher->loop, &publisher->retry);
	eventfd_write(publisher->route->stop_fd, 1);
	worker_close(publisher->worker);
	g_clear_pointer(&publisher->spool, spool_free);
	g_atomic_rc_box_release_full(publisher->route, route_clear);
	g_free(publisher);
}

void publisher_close(struct publisher *publisher)
{
	const int64_t deadline = clock_monotonic_ns() + CLOSE_LIMIT_NS;

	if (publisher && publisher->worker) {
		publisher->closing = true;
		spool_cut(publisher->spool);
		send_next(publisher);
		/* Each errand's end starts the next. */
		worker_wait(publisher->worker, 0, deadline - clock_monotonic_ns());
		if (publisher->connected && !worker_backlog(publisher->worker)) {
			submit(publisher, run_close, NULL);
			worker_wait(publisher->worker, 0, deadline - clock_monotonic_ns());
		}
		for (struct shipment *unsent; (unsent = spool_take(publisher->spool));)
			spool_write_off(publisher->spool, unsent);
		tell_of_drops(publisher);
	}
	publisher_drop(publisher);
}
