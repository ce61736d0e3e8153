#include "src/watch/attachment.h"

#include "src/util/log.h"

/* With the listing's period on top, the wait between attempts stays under 5 s. */
#define FIRST_BACKOFF_NS (250 * NS_PER_MS)
#define BACKOFF_LIMIT_NS (4 * NS_PER_S)
/* A viewer that has just quit may still hold the session. */
#define BUSY_PATIENCE_NS NS_PER_S
/* How long a reader may be silent on a session that the relay no longer lists. */
#define UNLISTED_PATIENCE_NS (4 * NS_PER_S)
/* A relay that answers within this is as near as one can be. */
#define LOOPBACK_ROUND_TRIP_S 200e-6

static void on_attached(void *context)
{
	const struct attachment *self = context;

	if (self->options.tracer)
		tracer_viewer_attached(self->options.tracer);
}

static void on_events_lost(void *context)
{
	const struct attachment *self = context;

	if (self->options.tracer)
		tracer_events_lost(self->options.tracer);
}

static void on_disowned(void *context, uint64_t id, const struct boot_id *boot)
{
	struct attachment *self = context;
	const struct stray stray = { id, *boot };
	size_t kept = 0;

	for (size_t i = 0; i < self->domain_count; i++)
		if (self->domains[i].id != id)
			self->domains[kept++] = self->domains[i];
	self->domain_count = kept;
	g_array_append_val(self->options.strays, stray);
}

static void on_ended(void *context, enum source_end end, const struct failure *failure)
{
	struct attachment *self = context;
	struct live_session *live = &self->live;
	const int64_t now = watch_now(live->watch);
	const bool hopeless =
		self->options.impatient && !live_session_has_begun(live) &&
		(end == SOURCE_REFUSED || (end == SOURCE_BUSY && !live->was_attached));

	if (failure)
		self->failure = *failure;
	if (now - self->opened > 2 * BACKOFF_LIMIT_NS)
		self->backoff = 0;
	self->retry_at = end == SOURCE_REFUSED ? INT64_MAX : now + self->backoff;
	self->backoff = CLAMP(2 * self->backoff, FIRST_BACKOFF_NS, BACKOFF_LIMIT_NS);
	if (end == SOURCE_FINISHED) {
		log_info("%s has ended", live->health.url);
		self->state = ATTACHMENT_ENDED;
	} else if (!hopeless) {
		self->broken = true;
		live->health.flowing = false;
	} else if (end == SOURCE_REFUSED || now - self->created > BUSY_PATIENCE_NS) {
		log_error("%s", self->failure.message);
		self->state = ATTACHMENT_GIVEN_UP;
	}
}

static void open_reader(struct attachment *self, const struct relay_session *entries, size_t count)
{
	const struct watch *watch = self->live.watch;
	const struct source_sink sink = live_session_sink(&self->live);
	struct reader_options options = watch->analysis->settings->reader;
	/* What was read once is never read again, so that no alert is repeated. */
	const bool is_first = !live_session_has_begun(&self->live);

	self->live.rereads = options.choice != READER_BABELTRACE;
	options.boot = self->live.boot;
	live_session_set_backlog(&self->live,
				 is_first && options.from_start && !self->options.from_start);
	options.from_start = is_first && (options.from_start ||
					  (self->options.from_start && self->live.rereads));
	options.catches_up = is_first && !self->live.past_until && !self->options.tracer;
	self->opened_with = options;
	self->domain_count = count;
	memcpy(self->domains, entries, count * sizeof(*entries));
	self->live.source = watch->outside->reader_open_live(watch->runtime->loop, &self->relay,
							     entries, count, &options, &sink);
	source_pause(self->live.source, self->held);
}

static void reconnect(struct attachment *self, const struct relay_session *entries, size_t count)
{
	self->live.watch->runtime->counters.reconnects += self->live.was_attached;
	self->opened = watch_now(self->live.watch);
	if (self->live.cut)
		live_session_resume(&self->live);
	else
		open_reader(self, entries, count);
}

struct attachment *attachment_new(const struct watch *watch, const struct relay_address *relay,
				  const struct relay_session *entry, const struct boot_id *boot,
				  const struct attachment_options *options)
{
	struct attachment *self = g_new0(struct attachment, 1);

	self->options = *options;
	self->relay = *relay;
	self->held = boot;
	self->created = watch_now(watch);
	live_session_open(
		&self->live, watch,
		&(struct live_owner){ on_attached, on_events_lost, on_disowned, on_ended, self },
		entry->host, entry->name, url_format(relay, entry->host, entry->name));
	if (boot)
		self->live.boot = *boot;
	else
		live_session_wake(&self->live);
	return self;
}

void attachment_release(struct attachment *attachment)
{
	attachment->held = false;
	source_pause(attachment->live.source ? attachment->live.source : attachment->live.cut,
		     false);
}

void attachment_free(struct attachment *attachment)
{
	live_session_close(&attachment->live);
	g_free(attachment);
}

bool attachment_reads(const struct attachment *attachment, uint64_t id)
{
	for (size_t i = 0; i < attachment->domain_count; i++)
		if (attachment->domains[i].id == id)
			return true;
	return false;
}

static bool reads_any(const struct attachment *self, const struct relay_session *entries,
		      size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (attachment_reads(self, entries[i].id))
			return true;
	return false;
}

static void add_domains(struct attachment *self, const struct relay_session *entries, size_t count)
{
	struct live_session *live = &self->live;

	for (size_t i = 0; i < count; i++) {
		if (attachment_reads(self, entries[i].id))
			continue;
		if (self->domain_count == DOMAIN_LIMIT ||
		    !live->watch->outside->reader_add_domain(live->source, &entries[i])) {
			log_verbose("%s has a new domain; attaching again", live->health.url);
			live_session_drop_source(live);
			return;
		}
		self->domains[self->domain_count++] = entries[i];
	}
}

/* A reload may have changed how events are read, which only a new reader can follow. */
static void follow_reader_options(struct attachment *self)
{
	const struct reader_options *wanted = &self->live.watch->analysis->settings->reader;

	if (!self->domain_count ||
	    (wanted->choice == self->opened_with.choice &&
	     !memcmp(&wanted->calls, &self->opened_with.calls, sizeof(wanted->calls))))
		return;
	live_session_drop_source(&self->live);
	self->retry_at = 0;
}

/* A reader goes on with a session that has ended until it has had all of it. */
static void follow_unlisted(struct attachment *self, int64_t elapsed)
{
	self->unlisted_ns += self->held ? 0 : elapsed;
	if (self->live.source && self->unlisted_ns < UNLISTED_PATIENCE_NS)
		return;
	if (live_session_has_begun(&self->live) && !self->options.tracer)
		log_warning("%s is gone from the relay, and its last events were not seen; if it "
			    "should be there, destroy it on the traced host and create it again",
			    self->live.health.url);
	live_session_lose(&self->live, 0);
	self->state = ATTACHMENT_ENDED;
}

/* The relay is up and still has the session, so the failure was the session's or the reader's. */
static void report_failure(struct attachment *self)
{
	self->broken = false;
	self->live.health.problem = self->failure.message;
	if (!self->reported)
		log_warning("%s: %s", self->live.health.url, self->failure.message);
	self->reported = true;
}

static void count_silence(struct live_session *live, const struct relay_session *entries,
			  size_t count, int64_t elapsed)
{
	struct health *health = &live->health;
	uint32_t streams = 0;

	health->live_timer_ns = 0;
	for (size_t i = 0; i < count; i++) {
		streams += entries[i].streams;
		health->live_timer_ns =
			MAX(health->live_timer_ns, (int64_t) entries[i].live_timer_us * 1000);
	}
	/* A user-space session has no streams, and nothing to say, until a program is traced. */
	if (streams)
		health->silent_ns += live->session ? elapsed : 0;
	else if (live->source)
		health->flowing = true;
}

/* Babeltrace waits for each reply: that is two round trips for each stream in every live timer. */
static void judge_distance(struct live_session *live, const struct relay_session *entries,
			   size_t count)
{
	const bool is_serial = live->source && !strcmp(live->source->name, "babeltrace");
	double waiting = 0; /* as a share of its time */

	for (size_t i = 0; is_serial && i < count; i++)
		waiting += 2 * entries[i].round_trip * entries[i].streams * 1e6 /
			   entries[i].live_timer_us;
	live->health.round_trip_ns =
		(int64_t) (1e9 * (waiting > 0.5 && entries->round_trip > LOOPBACK_ROUND_TRIP_S
					  ? entries->round_trip
					  : source_round_trip(live->source)));
}

void attachment_listed(struct attachment *attachment, const struct relay_session *entries,
		       size_t count, int64_t elapsed)
{
	struct live_session *live = &attachment->live;

	if (attachment->state != ATTACHMENT_ACTIVE)
		return;
	if (attachment->deliveries != live->deliveries) {
		attachment->deliveries = live->deliveries;
		attachment->reported = false;
		attachment->unlisted_ns = 0;
	}
	if (attachment->domain_count ? !reads_any(attachment, entries, count) : count == 0) {
		follow_unlisted(attachment, elapsed);
		return;
	}
	count_silence(live, entries, count, elapsed);
	judge_distance(live, entries, count);
	if (attachment->broken)
		report_failure(attachment);
	follow_reader_options(attachment);
	if (live->missed_start) {
		attachment->options.from_start = true;
		live_session_drop_source(live);
	}
	if (live->source)
		add_domains(attachment, entries, count);
	if (!live->source && watch_now(live->watch) >= attachment->retry_at)
		reconnect(attachment, entries, count);
}

void attachment_set_relay_down(struct attachment *attachment, bool down)
{
	attachment->broken = false;
	live_session_set_paused_elsewhere(&attachment->live, down);
}
