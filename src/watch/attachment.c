#include "src/watch/attachment.h"

#include "live/system/clock.h"
#include "src/session.h"
#include "src/util/log.h"

/* With the listing's period on top, the wait between attempts stays under 5 s. */
#define FIRST_BACKOFF_NS (250 * NS_PER_MS)
#define BACKOFF_LIMIT_NS (4 * NS_PER_S)
/* A viewer that has just quit may still hold the session. */
#define BUSY_PATIENCE_NS NS_PER_S
#define CAUGHT_UP_PROOF_NS (250 * NS_PER_MS)
/* How long a reader may be silent on a session that the relay no longer lists. */
#define UNLISTED_PATIENCE_NS (4 * NS_PER_S)

/* Times are on the monotonic clock, unless they say otherwise. */
struct attachment {
	struct monitor *monitor;
	struct attachment_options options;
	struct relay_address relay;
	struct relay_session domains[DOMAIN_LIMIT];
	size_t domain_count;
	enum attachment_state state;
	struct session *session;
	struct trace_info kernel; /* the newest */
	uint8_t kernel_uuids[DOMAIN_LIMIT][16];
	size_t kernel_count;
	event_set user_event_kinds;

	struct reader_options opened_with;
	struct source *reader; /* NULL between attempts */
	int64_t created, opened, retry_at, backoff;
	bool was_attached;
	bool after_gap; /* the next batch does not continue the last */

	struct health health;
	struct failure failure; /* the last reader's */
	bool broken;		/* and the relay has not yet shown whose fault that is */
	bool reported;		/* a failure has been logged since data last flowed */
	bool relay_down;
	int64_t unlisted_ns;
	int64_t lag_wall, lag_trace; /* the two clocks when the reader was last not behind */
	int64_t lag, worst_lag;
	int64_t caught_up_since, caught_up_at; /* the first and the last of a run of notices */
};

static void begin_session(struct attachment *source)
{
	const struct relay_session *entry = &source->domains[0];

	source->session = session_begin(source->monitor, entry->host, entry->name, &source->health);
}

/* The same name now stands for another trace, and nothing known of the old one holds for it. */
static void start_over(struct attachment *source, const char *why)
{
	log_warning("%s: %s; starting afresh", source->health.url, why);
	session_end(source->session);
	begin_session(source);
	source->session->reader = source->reader->name;
	source->session->host->model.kinds = source->user_event_kinds;
	session_describe(source->session, &source->kernel);
	source->lag_wall = 0;
}

static void on_attached(void *context)
{
	struct attachment *source = context;

	log_at(source->was_attached ? LEVEL_VERBOSE : LEVEL_INFO, "watching %s",
	       source->health.url);
	source->was_attached = true;
	source->health.problem = NULL;
	source->session->reader = source->reader->name;
	if (source->options.tracer)
		tracer_viewer_attached(source->options.tracer);
}

/* A dead host's trace may stay on the relay, and be described to each new reader again. */
static bool is_new_kernel_trace(struct attachment *source, const struct trace_info *trace)
{
	for (size_t i = 0; i < MIN(source->kernel_count, DOMAIN_LIMIT); i++)
		if (!memcmp(source->kernel_uuids[i], trace->uuid, sizeof(trace->uuid)))
			return false;
	memcpy(source->kernel_uuids[source->kernel_count++ % DOMAIN_LIMIT], trace->uuid,
	       sizeof(trace->uuid));
	return true;
}

static void on_described(void *context, const struct trace_info *trace)
{
	struct attachment *source = context;

	if (trace->user_space) {
		source->user_event_kinds |= trace->event_kinds;
	} else if (is_new_kernel_trace(source, trace)) {
		source->kernel = *trace;
		if (source->kernel_count > 1 && source->session->host->model.began)
			start_over(source, "its kernel trace was replaced, as after a reboot");
	}
	session_describe(source->session, trace);
}

/* A new viewer joins each stream at its next packet, so they are whole only a live timer later. */
static void cross_gap(struct attachment *source, int64_t resume)
{
	const int64_t timer = source->health.live_timer_ns;

	if (resume < source->session->host->model.now - MAX(NS_PER_S, 2 * timer))
		start_over(source, "its time went backwards");
	else
		host_skip_gap(source->session->host, resume, resume + timer);
	source->after_gap = false;
}

static void clear_lag(struct attachment *source)
{
	source->lag_wall = clock_monotonic_ns();
	source->lag_trace = source->session->host->model.now;
	source->lag = 0;
}

/* After a pause of this program, the first such notices are from before it. */
static void on_caught_up(void *context)
{
	struct attachment *source = context;
	const int64_t now = clock_monotonic_ns();

	if (now - source->caught_up_at > MAX(NS_PER_S, 2 * source->health.live_timer_ns))
		source->caught_up_since = now;
	source->caught_up_at = now;
	if (now - source->caught_up_since >= CAUGHT_UP_PROOF_NS)
		clear_lag(source);
}

/* The two hosts' clocks need not agree: lag is how much further ours has run than the trace's. */
static void measure_lag(struct attachment *source)
{
	const int64_t lag = (clock_monotonic_ns() - source->lag_wall) -
			    (source->session->host->model.now - source->lag_trace);

	if (!source->lag_wall || !source->lag_trace || source->relay_down || lag < 0)
		clear_lag(source);
	else
		source->lag = lag;
	source->worst_lag = MAX(source->worst_lag, source->lag);
}

static void on_delivered(void *context, const struct event_batch *batch)
{
	struct attachment *source = context;

	if (source->after_gap && batch->count)
		cross_gap(source, batch->events[0].time);

	const struct losses *losses = &source->session->host->sched.losses;
	const int64_t lost_until = losses->reported_until;

	session_apply(source->session, batch);
	if (source->options.tracer && losses->reported_until != lost_until)
		tracer_events_lost(source->options.tracer);
	source->session->reader = source->reader->name;
	source->health.flowing = true;
	source->health.silent_ns = source->unlisted_ns = 0;
	source->reported = false;
	measure_lag(source);
}

static void on_noted(void *context, bool warning, const char *message)
{
	const struct attachment *source = context;

	log_at(warning ? LEVEL_WARNING : LEVEL_VERBOSE, "%s: %s", source->health.url, message);
}

static void close_reader(struct attachment *source)
{
	g_clear_pointer(&source->reader, source_close);
	source->after_gap = source->session->host->model.began != 0;
	source->lag_wall = source->lag = 0;
}

static void on_ended(void *context, enum source_end end, const struct failure *failure)
{
	struct attachment *source = context;
	const int64_t now = clock_monotonic_ns();
	const bool hopeless =
		source->options.impatient && !source->session->host->model.began &&
		(end == SOURCE_REFUSED || (end == SOURCE_BUSY && !source->was_attached));

	if (failure)
		source->failure = *failure;
	close_reader(source);
	if (now - source->opened > 2 * BACKOFF_LIMIT_NS)
		source->backoff = 0;
	source->retry_at = end == SOURCE_REFUSED ? INT64_MAX : now + source->backoff;
	source->backoff = CLAMP(2 * source->backoff, FIRST_BACKOFF_NS, BACKOFF_LIMIT_NS);
	if (end == SOURCE_FINISHED) {
		log_info("%s has ended", source->health.url);
		source->state = ATTACHMENT_ENDED;
	} else if (!hopeless) {
		source->broken = true;
		source->health.flowing = false;
	} else if (end == SOURCE_REFUSED || now - source->created > BUSY_PATIENCE_NS) {
		log_error("%s", source->failure.message);
		source->state = ATTACHMENT_GIVEN_UP;
	}
}

static void open_reader(struct attachment *source, const struct relay_session *entries,
			size_t count)
{
	const struct source_sink sink = {
		.attached = on_attached,
		.described = on_described,
		.delivered = on_delivered,
		.caught_up = on_caught_up,
		.noted = on_noted,
		.ended = on_ended,
		.context = source,
	};
	struct reader_options options = source->monitor->config->reader;

	/* What was read once is never read again, so that no alert is repeated. */
	options.from_start = !source->session->host->model.began &&
			     (options.from_start ||
			      (source->options.from_start && options.choice != READER_BABELTRACE));
	source->monitor->counters.reconnects += source->was_attached;
	source->opened_with = options;
	source->domain_count = count;
	memcpy(source->domains, entries, count * sizeof(*entries));
	source->opened = clock_monotonic_ns();
	source->reader = reader_open_live(source->monitor->loop, &source->relay, entries, count,
					  &options, &sink);
}

struct attachment *attachment_new(struct monitor *monitor, const struct relay_address *relay,
				  const struct relay_session *entry,
				  const struct attachment_options *options)
{
	struct attachment *source = g_new0(struct attachment, 1);

	source->monitor = monitor;
	source->options = *options;
	source->relay = *relay;
	source->domains[0] = *entry;
	source->created = clock_monotonic_ns();
	source->health.url = url_format(relay, entry->host, entry->name);
	begin_session(source);
	return source;
}

void attachment_free(struct attachment *source)
{
	source_close(source->reader);
	session_end(source->session);
	g_free(source->health.url);
	g_free(source);
}

bool attachment_reads(const struct attachment *source, uint64_t id)
{
	for (size_t i = 0; i < source->domain_count; i++)
		if (source->domains[i].id == id)
			return true;
	return false;
}

static bool reads_any(const struct attachment *source, const struct relay_session *entries,
		      size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (attachment_reads(source, entries[i].id))
			return true;
	return false;
}

static void add_domains(struct attachment *source, const struct relay_session *entries,
			size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (attachment_reads(source, entries[i].id))
			continue;
		if (source->domain_count == DOMAIN_LIMIT ||
		    !reader_add_domain(source->reader, &entries[i])) {
			log_verbose("%s has a new domain; attaching again", source->health.url);
			close_reader(source);
			return;
		}
		source->domains[source->domain_count++] = entries[i];
	}
}

/* A reload may have changed how events are read, which only a new reader can follow. */
static void follow_reader_options(struct attachment *source)
{
	const struct reader_options *wanted = &source->monitor->config->reader;

	if (!source->domain_count ||
	    (wanted->choice == source->opened_with.choice &&
	     !memcmp(&wanted->calls, &source->opened_with.calls, sizeof(wanted->calls))))
		return;
	close_reader(source);
	source->retry_at = 0;
}

/* A reader goes on with a session that has ended until it has had all of it. */
static void follow_unlisted(struct attachment *source, int64_t elapsed)
{
	source->unlisted_ns += elapsed;
	if (source->reader && source->unlisted_ns < UNLISTED_PATIENCE_NS)
		return;
	if (source->session->host->model.began && !source->options.tracer)
		log_warning("%s is gone from the relay, and its last events were not seen; if it "
			    "should be there, destroy it on the traced host and create it again",
			    source->health.url);
	source->state = ATTACHMENT_ENDED;
}

/* The relay is up and still has the session, so the failure was the session's or the reader's. */
static void report_failure(struct attachment *source)
{
	source->broken = false;
	source->health.problem = source->failure.message;
	if (!source->reported)
		log_warning("%s: %s", source->health.url, source->failure.message);
	source->reported = true;
}

void attachment_listed(struct attachment *source, const struct relay_session *entries, size_t count,
		       int64_t elapsed)
{
	uint32_t streams = 0;

	if (source->state != ATTACHMENT_ACTIVE)
		return;
	if (source->domain_count ? !reads_any(source, entries, count) : count == 0) {
		follow_unlisted(source, elapsed);
		return;
	}
	source->health.live_timer_ns = 0;
	for (size_t i = 0; i < count; i++) {
		streams += entries[i].streams;
		source->health.live_timer_ns = MAX(source->health.live_timer_ns,
						   (int64_t) entries[i].live_timer_us * 1000);
	}
	/* A user-space session has no streams, and nothing to say, until a program is traced. */
	if (streams)
		source->health.silent_ns += elapsed;
	else if (source->reader)
		source->health.flowing = true;
	if (source->broken)
		report_failure(source);
	follow_reader_options(source);
	if (source->reader)
		add_domains(source, entries, count);
	if (!source->reader && clock_monotonic_ns() >= source->retry_at)
		open_reader(source, entries, count);
}

void attachment_set_relay_down(struct attachment *source, bool down)
{
	source->relay_down = down;
	source->broken = false;
	source->lag_wall = source->lag = source->worst_lag = 0;
}

void attachment_assess(struct attachment *source)
{
	source->health.lag_ns = source->worst_lag;
	source->worst_lag = source->lag;
	alerts_evaluate(&source->session->alerts, ON_WALL_TIME);
}

enum attachment_state attachment_state(const struct attachment *source)
{
	return source->state;
}

bool attachment_matches(const struct attachment *source, const struct live_url *url)
{
	return url_matches(url, source->domains[0].host, source->domains[0].name);
}
