#include "live/relay/viewing.h"

#include "live/relay/relay_lane.h"

/* Whatever the live timer is, polling follows a period within these. */
#define SHORTEST_PERIOD (8 * NS_PER_MS)
#define LONGEST_PERIOD NS_PER_S

/* The streams' read-ahead shares this much memory, within these bounds for each. */
#define READ_AHEAD_MEMORY ((size_t) 8 << 20)
#define SMALLEST_READ_AHEAD ((size_t) 8 << 10)
#define LARGEST_READ_AHEAD ((size_t) 256 << 10)
/* A distant relay's streams hold several round trips' worth. */
#define DISTANT_READ_AHEAD_FACTOR 4

/* While the merge has more to do, the streams are gone through this often, not for each batch. */
#define PUMP_PERIOD NS_PER_MS

#define INDEX_ERROR_LIMIT 16
/* A session that is gone gets the same answer as a passing fault. This many in a row is the end. */
#define STREAMS_ERROR_LIMIT 3
/* One packet that goes back in time is damage. This many in every stream is the clock. */
#define REGRESSION_LIMIT 2
/* The most packets, and the longest time, that finding the place again after a cut may take. */
#define SKIP_LIMIT (1U << 20)
#define SKIP_TIME_LIMIT (10 * NS_PER_S)

/* A loss needs a time, so this is said instead while the trace has shown none. */
#define UNREAD_STREAM                                                                   \
	"a stream was closed before any of it was read; use --buffers-uid rather than " \
	"--buffers-pid"

static void finish(struct viewing *self, enum source_end end, const char *what, const char *remedy)
{
	if (self->over)
		return;
	self->over = true;
	self->end = end;
	failure_set(&self->failure, "%s %s; %s", self->title, what, remedy);
}

static void give_up_resuming(struct viewing *self, const char *why)
{
	finish(self, SOURCE_BROKEN, why, "it has to be attached anew");
}

static void refuse_metadata(struct viewing *self, enum metadata_status status)
{
	self->over = true;
	self->metadata_status = status;
	self->end = metadata_source_end(status);
	metadata_explain(status, self->title, &self->failure);
}

static void ask(struct viewing *self, enum viewer_command command, uint64_t id, void *owner)
{
	self->link.send(self->link.context,
			&(struct viewer_request){ .command = command, .id = id, .owner = owner });
}

static void ask_metadata(struct viewing *self, struct relay_trace *trace)
{
	if (trace->asking || !trace->has_metadata)
		return;
	trace->asking = true;
	ask(self, VIEWER_GET_METADATA, trace->metadata_id, trace);
}

static void ask_attachment(struct viewing *self, struct relay_domain *domain)
{
	domain->attached = false;
	domain->asking = true;
	self->link.send(self->link.context,
			&(struct viewer_request){ .command = VIEWER_ATTACH,
						  .id = domain->id,
						  .from_start = domain->from_start,
						  .owner = domain });
}

static struct relay_trace *trace_for(struct viewing *self, struct relay_domain *domain, uint64_t id)
{
	for (guint i = 0; i < self->traces->len; i++) {
		struct relay_trace *trace = self->traces->pdata[i];

		if (trace->id == id && trace->domain == domain)
			return trace;
	}

	struct relay_trace *trace = relay_trace_new(domain, id, &self->calls);

	trace->trace->folds_wakings = self->sink.folds_wakings;
	g_ptr_array_add(self->traces, trace);
	return trace;
}

/* After a cut, what is known is announced again, and sent from its beginning. */
static void reclaim_stream(struct viewing *self, struct relay_trace *trace, uint64_t id)
{
	if (!trace->has_metadata && trace->metadata_id == id) {
		trace->has_metadata = true;
		ask_metadata(self, trace);
	}
	for (guint i = 0; i < self->streams->len; i++) {
		struct relay_stream *stream = self->streams->pdata[i];

		if (stream->cursor == CURSOR_GONE && stream->trace == trace && stream->id == id) {
			relay_stream_seek(stream, trace->domain->from_start);
			return;
		}
	}
}

static void add_stream(struct viewing *self, struct relay_domain *domain,
		       const struct viewer_stream *announcement)
{
	struct relay_trace *trace = trace_for(self, domain, announcement->trace_id);

	domain->may_reattach = false;
	/* The relay can announce a stream again after its end, from its beginning. */
	if (!g_hash_table_add(trace->stream_ids, g_memdup2(&announcement->id, sizeof(uint64_t)))) {
		if (!domain->attached)
			reclaim_stream(self, trace, announcement->id);
		return;
	}
	if (self->streams->len == LANE_LIMIT || self->traces->len > LIVE_TRACE_LIMIT ||
	    g_hash_table_size(trace->stream_ids) > LANE_LIMIT) {
		finish(self, SOURCE_BROKEN,
		       "has over " G_STRINGIFY(LANE_LIMIT) " streams or " G_STRINGIFY(
			       LIVE_TRACE_LIMIT) " traces",
		       "use fewer channels, and per-user buffers");
	} else if (announcement->is_metadata) {
		trace->metadata_id = announcement->id;
		trace->sent = (struct digest){ 0 };
		trace->has_metadata = true;
		ask_metadata(self, trace);
	} else {
		struct relay_stream *stream =
			relay_stream_new(&self->link, trace, announcement, relay_lane_refill);

		if (self->rewind.until && !domain->attached)
			relay_stream_skip_to(stream, self->rewind.from);
		binding_name_channel(&trace->trace->info, announcement->name, ID_UNKNOWN);
		g_ptr_array_add(self->streams, stream);
		trace->stream_count++;
		domain->open_streams++;
		self->link.lanes_changed = true;
	}
}

static void take_streams(struct viewing *self, struct relay_domain *domain,
			 const struct viewer_reply *reply)
{
	struct viewer_stream announcement;

	for (size_t i = 0; i < reply->count && !self->over && !domain->foreign; i++) {
		viewer_stream_at(reply, i, &announcement);
		add_stream(self, domain, &announcement);
	}
	domain->asking = domain->announced = false;
	domain->due = steps_from(self->link.now, domain->period,
				 domain->open_streams ? STEPS_PER_PERIOD - 1 : 2);
}

/*
 * The relay looks for new streams in the folder of the domain that was attached last, and an
 * inventory has a folder of its own. If the domain is gone instead, attaching says so.
 */
static void reattach(struct viewing *self, struct relay_domain *domain)
{
	domain->may_reattach = false;
	domain->errors = 0;
	domain->from_start = true;
	ask(self, VIEWER_DETACH, domain->id, domain);
	ask_attachment(self, domain);
}

static void take_new_streams(struct viewing *self, struct relay_domain *domain,
			     const struct viewer_reply *reply)
{
	take_streams(self, domain, reply);
	domain->errors = reply->status > STREAMS_NOTHING_NEW ? domain->errors + 1 : 0;
	if (domain->errors >= STREAMS_ERROR_LIMIT && domain->may_reattach &&
	    reply->status != STREAMS_HANG_UP)
		reattach(self, domain);
	domain->closed |= reply->status == STREAMS_HANG_UP || domain->errors >= STREAMS_ERROR_LIMIT;
	if (domain->errors)
		domain->due = steps_from(self->link.now, domain->period, 1);
}

/* Ends what a new connection has not brought back. Only user space has streams that come and go. */
static void abandon_missing(struct viewing *self, struct relay_domain *domain)
{
	for (guint i = 0; i < self->streams->len; i++) {
		struct relay_stream *stream = self->streams->pdata[i];
		const struct relay_trace *trace = stream->trace;

		if (trace->domain != domain || stream->cursor != CURSOR_GONE || trace->replaced)
			continue;
		if (!domain->closed && trace_is_kernel(&trace->trace->info))
			give_up_resuming(self, "has other streams than before");
		relay_stream_abandon(stream);
		g_hash_table_remove(trace->stream_ids, &stream->id);
	}
	for (guint i = 0; i < self->traces->len; i++) {
		struct relay_trace *trace = self->traces->pdata[i];

		if (trace->domain == domain && !trace->has_metadata) {
			trace->gone = true;
			trace->sent = trace->taken;
			g_hash_table_remove(trace->stream_ids, &trace->metadata_id);
		}
	}
}

static void take_attachment(struct viewing *self, struct relay_domain *domain,
			    const struct viewer_reply *reply)
{
	if (reply->status == ATTACH_TAKEN)
		finish(self, SOURCE_BUSY, "already has a viewer",
		       "a relay allows one for each session, so stop the other");
	else if (reply->status == ATTACH_NOT_LIVE)
		finish(self, SOURCE_REFUSED, "is not live", "create it with 'lttng create --live'");
	else if (reply->status != VIEWER_OK && reply->status != ATTACH_UNKNOWN)
		finish(self, SOURCE_BROKEN, "cannot be attached", "see the relay's log");
	if (self->over)
		return;
	take_streams(self, domain, reply);
	domain->attached = true;
	domain->closed = reply->status != VIEWER_OK;
	abandon_missing(self, domain);
}

/* Machines may share a name, and the relay does not say which one a domain comes from. */
static void disown(struct viewing *self, struct relay_domain *domain, const struct boot_id *boot)
{
	domain->foreign = domain->closed = self->link.lanes_changed = true;
	for (guint i = 0; i < self->traces->len; i++) {
		struct relay_trace *trace = self->traces->pdata[i];

		if (trace->domain == domain) {
			trace->replaced = trace->gone = true;
			trace->has_metadata = false;
		}
	}
	ask(self, VIEWER_DETACH, domain->id, domain);
	self->sink.disowned(self->sink.context, domain->id, boot);
}

static void take_metadata(struct viewing *self, struct relay_trace *trace,
			  const struct viewer_reply *reply)
{
	const struct trace_info *info = &trace->trace->info;
	size_t known;

	trace->asking = false;
	if (trace->domain->foreign)
		return;
	trace->gone = reply->status > METADATA_NOTHING_NEW;
	trace->due = steps_from(self->link.now, trace->domain->period, STEPS_PER_PERIOD);
	if (!relay_trace_note_metadata(trace, reply->data, reply->count, &known))
		give_up_resuming(self, "has other metadata than before");
	if (self->over || !reply->count)
		return;
	if (known == reply->count) {
		ask_metadata(self, trace);
		return;
	}

	const enum metadata_status status = trace_add_metadata(
		trace->trace, reply->data + known, reply->count - known, &self->failure);

	if (self->sink.disowned && boots_differ(&self->boot, &info->boot)) {
		disown(self, trace->domain, &info->boot);
		return;
	}
	if (!boot_is_known(&self->boot))
		self->boot = info->boot;
	if (status > METADATA_INCOMPLETE) {
		refuse_metadata(self, status);
		return;
	}
	trace->whole = status == METADATA_OK && trace->trace->streams->len;
	if (relay_trace_take_news(trace)) {
		self->link.lanes_changed = true;
		relay_trace_mark_replaced(trace, self->traces);
		if (!trace->replaced)
			self->sink.described(self->sink.context, info);
	}
	ask_metadata(self, trace);
}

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

	relay_stream_take_index(stream, reply);
	if (had_ended)
		return;
	if (stream->errors >= INDEX_ERROR_LIMIT && !domain->closed &&
	    !relay_stream_is_aside(stream))
		finish(self, SOURCE_BROKEN, "has a stream that the relay cannot read",
		       "see the relay's log, and check its disk");
	stream->ended |= stream->errors >= INDEX_ERROR_LIMIT;
	if (stream->ended && !--domain->open_streams)
		domain->due = 0;
	if (self->link.longest_skip > SKIP_LIMIT / self->streams->len ||
	    (self->resumed_at && self->link.skipped_at - self->resumed_at > SKIP_TIME_LIMIT))
		give_up_resuming(self, "is too long to find the place in it again");
	if (stream->regressions >= REGRESSION_LIMIT && !relay_stream_is_aside(stream) &&
	    time_went_back(self))
		finish(self, SOURCE_BROKEN, "has gone back in time",
		       "it has to be attached anew, so check the traced host's clock");
	if (reply->flags & VIEWER_HAS_METADATA)
		ask_metadata(self, stream->trace);
	/* The flag does not say of which domain. */
	for (guint i = 0; reply->flags & VIEWER_HAS_STREAMS && i < self->domains->len; i++)
		((struct relay_domain *) self->domains->pdata[i])->announced = true;
	relay_stream_pump(stream);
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
		relay_stream_take_data(request->owner, request, reply);
	else if (request->command == VIEWER_GET_METADATA)
		take_metadata(self, request->owner, reply);
	else if (request->command == VIEWER_NEW_STREAMS)
		take_new_streams(self, request->owner, reply);
	else if (request->command == VIEWER_ATTACH)
		take_attachment(self, request->owner, reply);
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

/* Whether the streams that a merge must wait for are all known. */
static bool knows_its_streams(const struct viewing *self)
{
	for (guint i = 0; i < self->domains->len; i++) {
		const struct relay_domain *domain = self->domains->pdata[i];

		if (!domain->attached || (domain->announced && !domain->closed))
			return false;
	}
	return true;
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

/* Each pump_*() sends what is due, and returns when it next has something to do. */

static int64_t pump_streams(struct viewing *self)
{
	int64_t wake = INT64_MAX;

	for (guint i = self->streams->len; i--;) {
		struct relay_stream *stream = self->streams->pdata[i];
		struct relay_trace *trace = stream->trace;
		const int64_t due = relay_stream_pump(stream);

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

static int64_t pump_traces(struct viewing *self)
{
	int64_t wake = INT64_MAX;

	for (guint i = self->traces->len; i-- && !self->over;) {
		struct relay_trace *trace = self->traces->pdata[i];

		if (trace->whole)
			trace->overdue = 0;
		if (trace->asking || (trace->stream_count && !trace->overdue))
			continue;
		/* The relay only lets go of a trace whose metadata has been asked for after its
		 * end. */
		if (trace->gone && !trace->stream_count)
			g_ptr_array_remove_index(self->traces, i);
		else if (trace->overdue && self->link.now > trace->overdue)
			refuse_metadata(self, METADATA_INCOMPLETE);
		else if (trace->has_metadata && trace->due <= self->link.now)
			ask_metadata(self, trace);
		else
			wake = MIN(wake, MAX(trace->due, self->link.now + SHORTEST_PERIOD));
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

static int64_t pump_domains(struct viewing *self)
{
	int64_t wake = INT64_MAX;

	for (guint i = 0; i < self->domains->len; i++) {
		struct relay_domain *domain = self->domains->pdata[i];

		if (domain->closed || domain->asking)
			continue;
		domain->asking = domain->announced || domain->due <= self->link.now;
		if (domain->asking)
			ask(self, VIEWER_NEW_STREAMS, domain->id, domain);
		else /* While it has streams, their polls bring this one along. */
			wake = MIN(wake, domain->due + (domain->open_streams ? domain->period : 0));
	}
	if (!self->over && is_all_delivered(self)) {
		self->over = true;
		self->end = SOURCE_FINISHED;
	}
	return wake;
}

static void follow_rewind(struct viewing *self)
{
	if (self->rewind.start == START_LOOKING && knows_its_streams(self)) {
		rewind_look(&self->rewind, &self->link, self->streams, self->stalls.timer);
		self->has_past = self->rewind.start == START_OLDEST;
		if (self->has_past)
			finish(self, SOURCE_BROKEN, "has a past", "it has to be attached anew");
	} else if (self->paused) {
		self->rewind.since = 0;
	} else if (rewind_is_overdue(&self->rewind, &self->link)) {
		finish(self, SOURCE_BROKEN,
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
	if (!knows_its_streams(self) || self->rewind.start == START_LOOKING) {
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
	const int64_t traces = pump_traces(self);
	const int64_t domains = pump_domains(self);

	return self->merging ? now : MIN(streams, MIN(traces, domains));
}

bool viewing_attach(struct viewing *self, const struct relay_session *domain, bool from_start)
{
	const int64_t timer = (int64_t) domain->live_timer_us * 1000;

	for (guint i = 0; i < self->domains->len; i++)
		if (((const struct relay_domain *) self->domains->pdata[i])->id == domain->id)
			return true;
	if (self->over || self->domains->len == VIEWED_DOMAIN_LIMIT)
		return false;

	struct relay_domain *added = g_new0(struct relay_domain, 1);

	added->id = domain->id;
	added->period = CLAMP(timer, SHORTEST_PERIOD, LONGEST_PERIOD);
	added->from_start = from_start;
	added->may_reattach = true;
	g_ptr_array_add(self->domains, added);
	self->stalls.timer = MAX(self->stalls.timer, timer);
	ask_attachment(self, added);
	return true;
}

void viewing_set_distance(struct viewing *self, int64_t round_trip)
{
	self->link.lanes_changed |= !round_trip != !self->link.round_trip;
	self->link.round_trip = round_trip;
}

void viewing_resume(struct viewing *self, int64_t now)
{
	self->scout = (struct scout){ .done = viewing_wants_connection(self) };
	self->link.now = self->resumed_at = now;
	self->link.longest_skip = 0;
	self->over = self->attached = false;
	for (guint i = 0; i < self->streams->len; i++)
		relay_stream_cut(self->streams->pdata[i]);
	for (guint i = 0; i < self->traces->len; i++) {
		struct relay_trace *trace = self->traces->pdata[i];

		trace->asking = trace->has_metadata = false;
		trace->sent = (struct digest){ 0 };
		trace->overdue = 0;
	}
	ask(self, VIEWER_CREATE, 0, NULL);
	for (guint i = 0; i < self->domains->len; i++) {
		struct relay_domain *domain = self->domains->pdata[i];

		/* Until it has heard a time, it has no place to go back to. */
		domain->from_start |= self->link.first_heard != 0;
		if (domain->closed)
			abandon_missing(self, domain);
		else
			ask_attachment(self, domain);
	}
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
	ask(self, VIEWER_CREATE, 0, NULL);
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
