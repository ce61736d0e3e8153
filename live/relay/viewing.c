#include "live/relay/viewing.h"

#include "live/relay/attaching.h"
#include "live/relay/describing.h"
#include "live/relay/fetching.h"

/* The streams' read-ahead shares this much memory, within these bounds for each. */
#define READ_AHEAD_MEMORY ((size_t) 8 << 20)
#define SMALLEST_READ_AHEAD ((size_t) 8 << 10)
#define LARGEST_READ_AHEAD ((size_t) 256 << 10)
/* A distant relay's streams hold several round trips' worth. */
#define DISTANT_READ_AHEAD_FACTOR 4

/* While the merge has more to do, the streams are gone through this often, not for each batch. */
#define PUMP_PERIOD NS_PER_MS

#define INDEX_ERROR_LIMIT 16
/* One packet that goes back in time is damage. This many in every stream is the clock. */
#define REGRESSION_LIMIT 2
/* The most packets, and the longest time, that finding the place again after a cut may take. */
#define SKIP_LIMIT (1U << 20)
#define SKIP_TIME_LIMIT (10 * NS_PER_S)

/* A loss needs a time, so this is said instead while the trace has shown none. */
#define UNREAD_STREAM                                                                   \
	"a stream was closed before any of it was read; use --buffers-uid rather than " \
	"--buffers-pid"

static bool time_went_back(const struct viewing *self)
{
	for (guint i = 0; i < self->streams->len; i++) {
		const struct relay_stream *stream = self->streams->pdata[i];

		if (stream->horizon && !stream->stalled && !stream->ended &&
		    !relay_stream_is_aside(stream) && stream->regressions < REGRESSION_LIMIT)
			return false;
	}
	return true;
}

static void take_index(struct viewing *self, struct relay_stream *stream,
		       const struct viewer_reply *reply)
{
	struct relay_domain *domain = stream->trace->domain;
	const bool had_ended = stream->ended;

	fetching_take_index(stream, reply);
	if (had_ended)
		return;
	if (stream->errors >= INDEX_ERROR_LIMIT && !domain->closed &&
	    !relay_stream_is_aside(stream))
		viewing_finish(self, SOURCE_BROKEN, "has a stream that the relay cannot read",
			       "see the relay's log, and check its disk");
	stream->ended |= stream->errors >= INDEX_ERROR_LIMIT;
	if (stream->ended && !--domain->open_streams)
		domain->due = 0;
	if (self->link.longest_skip > SKIP_LIMIT / self->streams->len ||
	    (self->resumed_at && self->link.skipped_at - self->resumed_at > SKIP_TIME_LIMIT))
		viewing_give_up_resuming(self, "is too long to find the place in it again");
	if (stream->regressions >= REGRESSION_LIMIT && !relay_stream_is_aside(stream) &&
	    time_went_back(self))
		viewing_finish(self, SOURCE_BROKEN, "has gone back in time",
			       "it has to be attached anew, so check the traced host's clock");
	if (reply->flags & VIEWER_HAS_METADATA)
		describing_ask(self, stream->trace);
	/* The flag does not say of which domain. */
	for (guint i = 0; reply->flags & VIEWER_HAS_STREAMS && i < self->domains->len; i++)
		((struct relay_domain *) self->domains->pdata[i])->announced = true;
	fetching_pump(stream);
}

void viewing_take_reply(struct viewing *self, const struct viewer_request *request,
			const struct viewer_reply *reply, int64_t now)
{
	if (self->over)
		return;
	self->link.now = now;
	self->answered = true;
	if (request->command == VIEWER_NEXT_INDEX)
		take_index(self, request->owner, reply);
	else if (request->command == VIEWER_GET_PACKET)
		fetching_take_data(request->owner, request, reply);
	else if (request->command == VIEWER_GET_METADATA)
		describing_take(self, request->owner, reply);
	else if (request->command == VIEWER_NEW_STREAMS)
		attaching_take_new_streams(self, request->owner, reply);
	else if (request->command == VIEWER_ATTACH)
		attaching_take_attachment(self, request->owner, reply);
	else if (request->command == VIEWER_DETACH)
		attaching_take_detachment(self, request->owner);
}

/* As for a recording, so that ties fall the same way. */
static int compare_streams(const void *left, const void *right)
{
	const struct relay_stream *a = *(void *const *) left, *b = *(void *const *) right;
	const int order = memcmp(a->stream.trace->info.uuid, b->stream.trace->info.uuid,
				 sizeof(a->stream.trace->info.uuid));

	if (order)
		return order;
	if (a->trace->id != b->trace->id)
		return a->trace->id < b->trace->id ? -1 : 1;
	if (relay_stream_is_aside(a) != relay_stream_is_aside(b))
		return relay_stream_is_aside(a) ? 1 : -1;
	return strverscmp(a->name, b->name);
}

static void arrange_lanes(struct viewing *self)
{
	g_autoptr(GPtrArray) lanes = g_ptr_array_sized_new(self->streams->len);

	g_ptr_array_sort(self->streams, compare_streams);
	for (guint i = 0; i < self->streams->len; i++) {
		struct relay_stream *stream = self->streams->pdata[i];

		stream->stream.lane.aside = relay_stream_is_aside(stream);
		if (!stream->stalled && !stream->trace->replaced)
			g_ptr_array_add(lanes, &stream->stream.lane);
	}
	merge_set_lanes(&self->merge, (struct lane *const *) lanes->pdata, lanes->len);
	self->link.read_ahead = CLAMP(READ_AHEAD_MEMORY / MAX(self->streams->len, 1),
				      SMALLEST_READ_AHEAD, LARGEST_READ_AHEAD) *
				(self->link.round_trip ? DISTANT_READ_AHEAD_FACTOR : 1);
	self->link.lanes_changed = false;
}

/* For the stream that the merge waits for. A distant one always has a packet on its way. */
static bool has_had_all(const struct relay_stream *stream)
{
	return relay_stream_is_abreast(stream) && (!stream->drained || !stream->packets.length) &&
	       stream->cursor != CURSOR_AHEAD;
}

static void deliver(struct viewing *self)
{
	struct event_batch batch;
	const int64_t newest = self->merge.time < self->rewind.until
				       ? 0
				       : scout_look(&self->scout, &self->link, self->streams);

	if (newest && self->sink.sighted)
		self->sink.sighted(self->sink.context, newest);
	if (self->answered || self->link.lanes_changed)
		stall_watch_update(&self->stalls, &self->link, self->streams);
	if (self->link.lanes_changed)
		arrange_lanes(self);

	const enum merge_status status = stall_watch_merge(&self->stalls, &self->merge);
	const struct relay_stream *blocker = (const struct relay_stream *) self->merge.blocker;

	self->answered = false;
	self->merging = status == MERGE_MORE;
	if (merge_take(&self->merge, &batch))
		self->sink.delivered(self->sink.context, &batch);
	if (status == MERGE_FINISHED || (status == MERGE_STARVED && has_had_all(blocker)))
		self->sink.caught_up(self->sink.context);
	if (!self->streams->len && self->sink.vacant)
		self->sink.vacant(self->sink.context);
}

/* Sends what is due, and returns when it next has something to do. */
static int64_t pump_streams(struct viewing *self)
{
	int64_t wake = INT64_MAX;

	for (guint i = self->streams->len; i--;) {
		struct relay_stream *stream = self->streams->pdata[i];
		struct relay_trace *trace = stream->trace;
		const int64_t due = fetching_pump(stream);

		wake = MIN(wake, due);
		if (!trace->whole && !trace->overdue && stream->packets.length)
			trace->overdue = self->link.now + stall_watch_limit(&self->stalls);
		if (relay_stream_is_done(stream)) {
			if (stream->withheld && !trace->replaced && !relay_stream_is_aside(stream))
				self->sink.noted(self->sink.context, true, UNREAD_STREAM);
			trace->domain->open_streams -= !stream->ended;
			trace->stream_count--;
			g_ptr_array_remove_index(self->streams, i);
			self->link.lanes_changed = true;
		}
	}
	return wake;
}

/* An inventory does not keep a session going, though it may be the first of one to be seen. */
static bool is_all_delivered(const struct viewing *self)
{
	bool has_others = false, open_inventory = false;

	for (guint i = 0; i < self->domains->len; i++) {
		const struct relay_domain *domain = self->domains->pdata[i];
		const bool is_inventory = domain->has_inventory && !domain->has_others;

		if (!domain->closed && !is_inventory)
			return false;
		open_inventory |= !domain->closed;
		has_others |= !is_inventory && !domain->foreign;
	}
	for (guint i = 0; i < self->streams->len; i++)
		if (!relay_stream_is_aside(self->streams->pdata[i]))
			return false;
	return has_others || !open_inventory;
}

static void follow_rewind(struct viewing *self)
{
	if (self->rewind.start == START_LOOKING && attaching_knows_all_streams(self)) {
		rewind_look(&self->rewind, &self->link, self->streams, self->stalls.timer);
		self->has_past = self->rewind.start == START_OLDEST;
		if (self->has_past)
			viewing_finish(self, SOURCE_BROKEN, "has a past",
				       "it has to be attached anew");
	} else if (self->paused) {
		self->rewind.since = 0;
	} else if (rewind_is_overdue(&self->rewind, &self->link)) {
		viewing_finish(
			self, SOURCE_BROKEN,
			"has too much on the relay to catch up with, so it is joined at its newest",
			"limit it with 'lttng enable-channel --tracefile-size --tracefile-count'");
	}
}

int64_t viewing_step(struct viewing *self, int64_t now)
{
	self->link.now = now;
	if (!self->over)
		follow_rewind(self);
	if (self->over)
		return INT64_MAX;
	if (!attaching_knows_all_streams(self) || self->rewind.start == START_LOOKING) {
		self->merging = false;
	} else if (!self->attached) {
		self->attached = self->merging = true;
		self->sink.attached(self->sink.context);
	} else if (self->paused) {
		self->merging = false;
		self->answered = true;
	} else if (self->answered || self->merging) {
		deliver(self);
	}
	if (self->merging && now - self->pumped_at < PUMP_PERIOD)
		return now;
	self->pumped_at = now;

	const int64_t streams = pump_streams(self);
	const int64_t traces = describing_pump(self);
	const int64_t domains = attaching_pump(self);

	if (!self->over && is_all_delivered(self)) {
		self->over = true;
		self->end = SOURCE_FINISHED;
	}
	return self->merging ? now : MIN(streams, MIN(traces, domains));
}

bool viewing_attach(struct viewing *self, const struct relay_session *domain, bool from_start)
{
	return attaching_add(self, domain, from_start);
}

void viewing_set_distance(struct viewing *self, int64_t round_trip)
{
	self->link.lanes_changed |= !round_trip != !self->link.round_trip;
	self->link.round_trip = round_trip;
}

void viewing_resume(struct viewing *self, int64_t now)
{
	self->scout = (struct scout){ .done = viewing_wants_connection(self) };
	self->link.now = now;
	self->over = self->attached = false;
	viewing_ask(self, VIEWER_CREATE, 0, NULL);
	attaching_resume(self);
}

struct viewing *viewing_new(const char *title, const struct call_events *calls,
			    const struct source_sink *sink,
			    void (*send)(void *context, const struct viewer_request *request),
			    void *context)
{
	struct viewing *self = g_new0(struct viewing, 1);

	self->link =
		(struct viewing_link){ send, context, &self->merge,
				       .read_ahead = SMALLEST_READ_AHEAD, .lanes_changed = true };
	self->sink = *sink;
	self->calls = *calls;
	self->title = g_strdup(title);
	self->domains = g_ptr_array_new_with_free_func(g_free);
	self->traces = g_ptr_array_new_with_free_func((GDestroyNotify) relay_trace_free);
	self->streams = g_ptr_array_new_with_free_func((GDestroyNotify) relay_stream_free);
	viewing_ask(self, VIEWER_CREATE, 0, NULL);
	return self;
}

void viewing_free(struct viewing *self)
{
	stall_watch_clear(&self->stalls);
	merge_clear(&self->merge);
	g_ptr_array_unref(self->streams);
	g_ptr_array_unref(self->traces);
	g_ptr_array_unref(self->domains);
	g_free(self->title);
	g_free(self);
}
